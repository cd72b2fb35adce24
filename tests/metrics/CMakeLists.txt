reprise_test(metrics_test PRIVATE metrics process)
target_compile_definitions(metrics_test PRIVATE TEST_PYTHON="${REPRISE_PYTHON}")
