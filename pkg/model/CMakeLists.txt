fornax_layer(model fornax_sys)
