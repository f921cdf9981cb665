fornax_layer(bucket fornax_sys curl crypto expat)

if(BUILD_TESTING)
  # Lets the end-to-end tests work an S3 bucket one call at a time.
  add_executable(s3_driver ${PROJECT_SOURCE_DIR}/test/e2e/s3_driver.c)
  target_compile_options(s3_driver PRIVATE ${FORNAX_WARNINGS})
  target_link_libraries(s3_driver PRIVATE fornax_bucket)
  set_target_properties(s3_driver PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/e2e)
endif()
