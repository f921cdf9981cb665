# Each NAME_test.c is a cmocka program. The other sources here are what they share.
get_property(layers GLOBAL PROPERTY FORNAX_LAYERS)
file(GLOB tests CONFIGURE_DEPENDS *_test.c)
file(GLOB shared CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM shared ${tests})

add_library(fornax_testing STATIC ${shared})
target_compile_options(fornax_testing PUBLIC ${FORNAX_WARNINGS})
target_link_libraries(fornax_testing PUBLIC ${layers} cmocka)

foreach(source IN LISTS tests)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE fornax_testing)
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600)
endforeach()
