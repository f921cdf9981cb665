fornax_layer(source fornax_tenant fornax_symdb fornax_bucket isal)
