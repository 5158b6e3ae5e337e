add_layer(live report monitor)
