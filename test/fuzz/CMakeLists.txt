# Each NAME_fuzz.c is the libFuzzer program fuzz_NAME; ./run builds and runs them. Without the
# option they are only compiled, so that they keep up with the code that they call.
option(FORNAX_FUZZ "Build the libFuzzer programs; needs clang" OFF)
get_property(layers GLOBAL PROPERTY FORNAX_LAYERS)
file(GLOB sources CONFIGURE_DEPENDS *_fuzz.c)

add_library(fornax_fuzzing STATIC pieces.c stored.c ../support/format_text.c
                                  ../support/memory_bucket.c ../support/pyroscope_fixture.c)
target_compile_options(fornax_fuzzing PUBLIC ${FORNAX_WARNINGS})
target_link_libraries(fornax_fuzzing PUBLIC ${layers})

if(NOT FORNAX_FUZZ)
  add_library(fornax_fuzz_targets OBJECT ${sources})
  target_link_libraries(fornax_fuzz_targets PRIVATE fornax_fuzzing)
  return()
endif()

foreach(layer IN LISTS layers)
  target_compile_options(${layer} PRIVATE -fsanitize=fuzzer-no-link)
endforeach()
target_compile_definitions(fornax_source PRIVATE FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
target_compile_definitions(fornax_symdb PRIVATE FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
target_compile_definitions(fornax_bucket PRIVATE FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
add_custom_target(fuzzers)

function(fuzzer name source)
  add_executable(fuzz_${name} ${source})
  target_compile_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer -fuse-ld=lld)
  target_link_libraries(fuzz_${name} PRIVATE fornax_fuzzing)
  add_dependencies(fuzzers fuzz_${name})
endfunction()

foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  string(REGEX REPLACE "_fuzz$" "" name ${name})
  fuzzer(${name} ${source})
endforeach()

# fuzz_format goes through detection. These skip it, so that no input is wasted.
foreach(name IN ITEMS cpuprofile flamebearer folded ghc goroutines gotext gperftools jemalloc jfr
                      nflxprofile otlp perf pprof speedscope tcmalloc tree)
  fuzzer(format_${name} format_fuzz.c)
  target_compile_definitions(fuzz_format_${name} PRIVATE FUZZ_FORMAT=&format_${name})
endforeach()
