fornax_layer(base Threads::Threads re2 m)
