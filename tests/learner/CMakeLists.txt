find_package(hwy CONFIG REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cc reference/*.cc)
list(REMOVE_ITEM sources join_test.cc)
reprise_test(learner_test
  SOURCES ${sources}
  PRIVATE config cpu_kernels cuda_loader learner process random_batch replay_service tensor_file hwy::hwy LibTorch::cpu)
target_compile_options(learner_test PRIVATE -Og)
target_compile_definitions(learner_test PRIVATE REPRISE_STORED_RUNS="${PROJECT_SOURCE_DIR}/tests/end_to_end/stored_runs")
add_test(NAME learner_test_AVX2 COMMAND learner_test --gtest_filter=*cpu)
set_tests_properties(learner_test_AVX2 PROPERTIES TIMEOUT 600 ENVIRONMENT ONEDNN_MAX_CPU_ISA=AVX2)

reprise_test(join_test SOURCES join_test.cc PRIVATE acting learner process)
