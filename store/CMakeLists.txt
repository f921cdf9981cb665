fornax_layer(store fornax_source fornax_bucket zstd)
