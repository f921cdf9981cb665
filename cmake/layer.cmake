# fornax_layer(NAME LIBRARY...): a static library, fornax_NAME, of the sources at and below the
# current directory.
function(fornax_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c *.cc)
  add_library(fornax_${name} STATIC ${sources})
  target_compile_options(fornax_${name} PRIVATE ${FORNAX_WARNINGS})
  target_link_libraries(fornax_${name} PUBLIC ${ARGN})
  set_property(GLOBAL APPEND PROPERTY FORNAX_LAYERS fornax_${name})
endfunction()
