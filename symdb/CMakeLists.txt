fornax_layer(symdb fornax_format fornax_bucket fornax_rpc dw elf zstd)
