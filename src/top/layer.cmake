add_layer(top report)
