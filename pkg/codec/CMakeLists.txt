fornax_layer(codec fornax_base crypto deflate yajl protobuf-c)
