fornax_layer(codec fornax_base crypto deflate z zstd isal yajl yaml protobuf-c)
