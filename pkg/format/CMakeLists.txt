fornax_layer(format fornax_model protobuf-nanopb z iberty)
find_path(NANOPB_HEADERS pb.h PATH_SUFFIXES nanopb REQUIRED) # Debian 13 has them in that folder
target_include_directories(fornax_format SYSTEM PUBLIC ${NANOPB_HEADERS})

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

# OTLP's JSON is read by protobuf-c's descriptors. They are made from a copy of the schema with a
# short package name, and without the ignored fields, the service, and `optional`, which protobuf-c
# refuses.
set(otlp ${PROJECT_BINARY_DIR}/generated/pkg/format/otlp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS otlp/otlp.proto)
file(READ otlp/otlp.proto schema)
string(REGEX REPLACE "\npackage [^;]*" "\npackage otlp" schema "${schema}")
string(REGEX REPLACE "\n[^\n]*; // ignored|\nservice [^}]*}" "" schema "${schema}")
string(REPLACE "\n  optional " "\n  " schema "${schema}")
file(CONFIGURE OUTPUT ${otlp}/json.proto CONTENT "@schema@" @ONLY)
add_custom_command(OUTPUT ${otlp}/json.pb-c.c ${otlp}/json.pb-c.h
  COMMAND ${CMAKE_COMMAND} -E env PATH=/usr/bin:$ENV{PATH} protoc --c_out=. json.proto
  WORKING_DIRECTORY ${otlp} DEPENDS ${otlp}/json.proto VERBATIM)
target_sources(fornax_format PRIVATE ${otlp}/json.pb-c.c)

include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
fornax_embed(fornax_format svg_viewer_script ${CMAKE_CURRENT_SOURCE_DIR}/svg/viewer.js)
