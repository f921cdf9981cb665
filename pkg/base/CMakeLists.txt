fornax_layer(base Threads::Threads deflate yajl re2 m)
