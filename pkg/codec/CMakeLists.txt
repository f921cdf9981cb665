fornax_layer(codec fornax_base deflate yajl protobuf-c)
