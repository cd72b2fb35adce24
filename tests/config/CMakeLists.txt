reprise_test(config_test PRIVATE config process spec)
target_compile_definitions(config_test PRIVATE REPRISE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
