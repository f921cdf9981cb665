fornax_layer(ingest fornax_store fornax_format $<TARGET_NAME_IF_EXISTS:fornax_rpc> $<TARGET_NAME_IF_EXISTS:fornax_api>)
