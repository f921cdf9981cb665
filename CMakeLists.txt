cmake_minimum_required(VERSION 3.22)
project(fornax VERSION 0.2.0 LANGUAGES C CXX
  DESCRIPTION "Exact flame graphs and call graphs behind Pyroscope's API")

set(FORNAX_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")
set(FORNAX_SANITIZE_LEVEL 1 CACHE STRING "How far to optimise under sanitizers, as for -O")
option(FORNAX_WERROR "Treat warnings as errors" OFF)
option(BUILD_TESTING "Build the tests and the benchmarks" ON)

include(cmake/settings.cmake)
include(cmake/layer.cmake)

# The layers, lowest first. Each one may include only those that it links.
foreach(layer IN ITEMS pkg/base pkg/codec pkg/sys pkg/bucket pkg/rpc pkg/model pkg/format api symdb
                       tenant source store ingest querier ui cmd)
  add_subdirectory(${layer})
endforeach()

if(BUILD_TESTING)
  enable_testing()
  # Each test program links most of fornax, which gold does in half the time. It warns about the
  # runtime of clang's sanitizers.
  include(CheckLinkerFlag)
  check_linker_flag(C -fuse-ld=gold HAVE_GOLD)
  if(HAVE_GOLD AND CMAKE_C_COMPILER_ID STREQUAL GNU)
    add_link_options(-fuse-ld=gold)
  endif()
  add_subdirectory(test/support)
  add_subdirectory(test/unit)
  add_subdirectory(test/bench)
  add_subdirectory(test/fuzz)
endif()
