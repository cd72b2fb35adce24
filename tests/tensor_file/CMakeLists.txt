reprise_test(tensor_file_test PRIVATE tensor_file process)
target_compile_definitions(tensor_file_test PRIVATE TEST_PYTHON="${REPRISE_PYTHON}")
