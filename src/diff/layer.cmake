add_layer(diff report)
