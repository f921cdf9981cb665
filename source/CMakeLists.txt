fornax_layer(source fornax_symdb)
