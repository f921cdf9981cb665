fornax_layer(model fornax_base)
