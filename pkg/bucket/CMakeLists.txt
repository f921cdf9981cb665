fornax_layer(bucket fornax_base curl crypto expat)
