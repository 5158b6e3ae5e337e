add_layer(monitor sensor power table)
