find_package(dnnl CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(OpenMP REQUIRED)
reprise_library(cpu_kernels PRIVATE DNNL::dnnl hwy::hwy OpenMP::OpenMP_CXX absl::inlined_vector absl::no_destructor)

# That leaves SSE2, AVX2, and AVX-512 with and without bf16. The others would add nothing but build time.
target_compile_definitions(cpu_kernels PUBLIC "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_AVX10_2)")
set_source_files_properties(run_rows.cc PROPERTIES COMPILE_OPTIONS "-O3;-fno-math-errno;-fno-trapping-math")
