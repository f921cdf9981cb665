# Debian 13 has llhttp as a library. Debian 12 has only its sources, in node-llhttp.
find_library(LLHTTP_LIBRARY llhttp)
if(LLHTTP_LIBRARY)
  set(llhttp ${LLHTTP_LIBRARY})
else()
  find_path(LLHTTP_SOURCES llhttp.c PATHS /usr/share/llhttp REQUIRED)
  find_path(LLHTTP_HEADERS llhttp.h PATHS /usr/share/include/llhttp REQUIRED)
  add_library(debian_llhttp STATIC
    ${LLHTTP_SOURCES}/llhttp.c ${LLHTTP_SOURCES}/api.c ${LLHTTP_SOURCES}/http.c)
  target_include_directories(debian_llhttp SYSTEM PUBLIC ${LLHTTP_HEADERS})
  set(llhttp debian_llhttp)
endif()

fornax_layer(rpc fornax_sys grpc gpr uv nghttp2 ${llhttp} curl snappy ssl crypto)
