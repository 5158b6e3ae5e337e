add_layer(diff view)
