add_layer(advise report)
