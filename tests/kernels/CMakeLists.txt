find_package(OpenMP REQUIRED)
find_package(hwy CONFIG REQUIRED)
reprise_test(kernels_test PRIVATE cpu_kernels cuda_loader LibTorch::cpu OpenMP::OpenMP_CXX hwy::hwy absl::str_format)

# The test goes through Highway's instruction sets itself, but oneDNN fixes its own once per process.
foreach(isa AVX2 AVX512_CORE)
  add_test(NAME kernels_test_${isa} COMMAND kernels_test --gtest_filter=*cpu*)
  set_tests_properties(kernels_test_${isa} PROPERTIES TIMEOUT 600 ENVIRONMENT ONEDNN_MAX_CPU_ISA=${isa})
endforeach()
