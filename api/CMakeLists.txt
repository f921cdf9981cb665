# The API as C: "api/PACKAGE/v1/NAME.pb-c.h" for each .proto, and descriptors.h for reflection.
include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
find_program(PROTOC protoc HINTS /usr/bin REQUIRED)
find_program(PROTOC_GEN_C protoc-gen-c HINTS /usr/bin REQUIRED)

set(generated ${PROJECT_BINARY_DIR}/generated/api)
set(rewritten ${CMAKE_CURRENT_BINARY_DIR}/rewritten)
file(MAKE_DIRECTORY ${generated})
file(GLOB_RECURSE protos CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.proto)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${protos})

function(rewrite_proto from to pattern replacement)
  file(READ ${from} text)
  string(REGEX REPLACE "${pattern}" "${replacement}" text "${text}")
  file(CONFIGURE OUTPUT ${rewritten}/${to} CONTENT "@text@" @ONLY)
endfunction()

# protobuf-c refuses `optional`. A oneof of one field is the same on the wire and in JSON, and C
# sees its presence as NAME_opt_case. gRPC's own services are served by pkg/rpc, and need no C.
set(compiled ${protos})
list(FILTER compiled EXCLUDE REGEX "^grpc/")
foreach(proto IN LISTS compiled)
  rewrite_proto(${proto} ${proto} "\n  optional ([A-Za-z0-9_.]+) ([A-Za-z0-9_]+) = ([0-9]+);"
                "\n  oneof \\2_opt { \\1 \\2 = \\3; }")
  string(REGEX REPLACE "\\.proto$" ".pb-c" stem ${generated}/${proto})
  list(APPEND sources ${stem}.c ${stem}.h)
endforeach()
list(TRANSFORM compiled PREPEND ${rewritten}/ OUTPUT_VARIABLE inputs)
add_custom_command(OUTPUT ${sources}
  COMMAND ${PROTOC} --plugin=${PROTOC_GEN_C} -I . --c_out=${generated} ${compiled}
  WORKING_DIRECTORY ${rewritten} DEPENDS ${inputs} VERBATIM)

# Reflection serves the files as they are written, comments included.
set(alpha grpc/reflection/v1alpha/reflection.proto)
rewrite_proto(grpc/reflection/v1/reflection.proto ${alpha} "package grpc.reflection.v1;"
              "package grpc.reflection.v1alpha;")
set(otlp ${PROJECT_SOURCE_DIR}/pkg/format/otlp) # a service too, but decoded by nanopb
set(descriptors ${generated}/descriptors.binpb)
add_custom_command(OUTPUT ${descriptors}
  COMMAND ${PROTOC} -I . -I ${rewritten} -I ${otlp} --include_imports --include_source_info
          -o ${descriptors} ${protos} ${alpha} otlp.proto
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS ${protos} ${rewritten}/${alpha} ${otlp}/otlp.proto VERBATIM)

add_library(fornax_api STATIC ${sources})
fornax_embed(fornax_api api_descriptor_set ${descriptors})
target_include_directories(fornax_api SYSTEM PUBLIC ${generated})
target_link_libraries(fornax_api PUBLIC protobuf-c)
set_property(GLOBAL APPEND PROPERTY FORNAX_LAYERS fornax_api)
