fornax_layer(codec fornax_base crypto deflate z zstd yajl yaml protobuf-c)
