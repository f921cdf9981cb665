fornax_layer(symdb fornax_model)
