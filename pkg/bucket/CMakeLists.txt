fornax_layer(bucket fornax_sys curl crypto expat)

if(BUILD_TESTING)
  # Lets the end-to-end tests work an object store one call at a time.
  add_executable(bucket_driver ${PROJECT_SOURCE_DIR}/test/e2e/bucket_driver.c)
  target_compile_options(bucket_driver PRIVATE ${FORNAX_WARNINGS})
  target_link_libraries(bucket_driver PRIVATE fornax_bucket)
  set_target_properties(bucket_driver PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/e2e)
endif()
