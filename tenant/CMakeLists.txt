fornax_layer(tenant fornax_symdb)
