file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
get_property(layers GLOBAL PROPERTY FORNAX_LAYERS)
add_executable(fornax ${sources})
set_target_properties(fornax PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_compile_definitions(fornax PRIVATE FORNAX_VERSION="${PROJECT_VERSION}")
target_compile_options(fornax PRIVATE ${FORNAX_WARNINGS})
target_link_libraries(fornax PRIVATE ${layers})

include(${PROJECT_SOURCE_DIR}/cmake/package.cmake)
