find_package(dnnl CONFIG REQUIRED)
find_package(OpenMP REQUIRED)
reprise_program(bench_ceiling PRIVATE cpu_kernels DNNL::dnnl OpenMP::OpenMP_CXX absl::str_format)
