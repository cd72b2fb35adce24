reprise_test(checkpoint_fuzz_test PRIVATE checkpoint config process tensor_file)
target_compile_definitions(checkpoint_fuzz_test PRIVATE
  REPRISE_STORED_RUNS="${PROJECT_SOURCE_DIR}/tests/end_to_end/stored_runs")
