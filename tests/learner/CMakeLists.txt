find_package(hwy CONFIG REQUIRED)
reprise_test(learner_test
  SOURCES checkpoint_test.cc job.cc reference.cc td_loss_test.cc updater_test.cc
  PRIVATE config cpu_kernels cuda_loader learner process random_batch tensor_file hwy::hwy LibTorch::cpu)
target_compile_options(learner_test PRIVATE -O1)
add_test(NAME learner_test_AVX2 COMMAND learner_test --gtest_filter=*cpu)
set_tests_properties(learner_test_AVX2 PROPERTIES TIMEOUT 600 ENVIRONMENT ONEDNN_MAX_CPU_ISA=AVX2)

reprise_test(join_test SOURCES join_test.cc PRIVATE acting learner process)
