reprise_test(envs_test PRIVATE environment_grpc environments process rpc
  PROPERTIES ENVIRONMENT REPRISE_PYTHON=${REPRISE_PYTHON})
target_compile_definitions(envs_test PRIVATE REPRISE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_compile_options(envs_test PRIVATE -O0)  # The tests' own code is not worth the compile time.
