fornax_layer(bucket fornax_base)
