fornax_layer(store fornax_symdb $<TARGET_NAME_IF_EXISTS:fornax_bucket> zstd)
