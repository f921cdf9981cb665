fornax_layer(format fornax_model protobuf-nanopb z)

# Each .proto here becomes PATH.pb.h and PATH.pb.c, by nanopb. Its generator needs Debian's Python.
file(GLOB_RECURSE protos CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} *.proto)
foreach(proto IN LISTS protos)
  string(REGEX REPLACE "\\.proto$" "" stem ${PROJECT_BINARY_DIR}/generated/${proto})
  add_custom_command(OUTPUT ${stem}.pb.c ${stem}.pb.h
    COMMAND ${CMAKE_COMMAND} -E make_directory ${PROJECT_BINARY_DIR}/generated
    COMMAND ${CMAKE_COMMAND} -E env PATH=/usr/bin:$ENV{PATH}
            protoc -I . --nanopb_out=${PROJECT_BINARY_DIR}/generated ${proto}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} DEPENDS ${PROJECT_SOURCE_DIR}/${proto} VERBATIM)
  target_sources(fornax_format PRIVATE ${stem}.pb.c)
endforeach()

include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
fornax_embed(fornax_format svg_viewer_script ${CMAKE_CURRENT_SOURCE_DIR}/svg/viewer.js)
