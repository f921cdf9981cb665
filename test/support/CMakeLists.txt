# What the unit tests and the fuzzers share: doubles, naive models and assertions.
get_property(layers GLOBAL PROPERTY FORNAX_LAYERS)
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(fornax_testing STATIC ${sources})
target_compile_options(fornax_testing PUBLIC ${FORNAX_WARNINGS})
target_link_libraries(fornax_testing PUBLIC ${layers} cmocka)
