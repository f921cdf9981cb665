fornax_layer(codec fornax_base crypto deflate z yajl protobuf-c)
