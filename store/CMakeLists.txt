fornax_layer(store fornax_symdb fornax_bucket zstd)
