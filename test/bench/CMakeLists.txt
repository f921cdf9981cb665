# The C halves of the benchmarks, which bench.py drives.
add_library(fornax_workload STATIC origin.c workload.c)
target_compile_options(fornax_workload PUBLIC ${FORNAX_WARNINGS})
target_link_libraries(fornax_workload PUBLIC fornax_format)

add_executable(load load.c)
target_link_libraries(load PRIVATE fornax_workload fornax_rpc)

add_executable(loops loops.c)
target_link_libraries(loops PRIVATE fornax_workload fornax_querier fornax_ingest)

add_executable(delay on_s3/delay.c)
target_compile_options(delay PRIVATE ${FORNAX_WARNINGS})
target_link_libraries(delay PRIVATE fornax_sys)

add_custom_target(bench DEPENDS delay load loops)
