fornax_layer(sys fornax_codec)
