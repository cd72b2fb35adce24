if(NOT REPRISE_CUDA)
  return()
endif()

set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_ARCHITECTURES 80-real 90)
# LibTorch's own runtime is linked below.
set(CMAKE_CUDA_RUNTIME_LIBRARY None)
enable_language(CUDA)

cmake_path(GET CMAKE_CUDA_COMPILER PARENT_PATH cuda_bin)
find_library(CUDA_RUNTIME_LIBRARY libcudart.so.13 HINTS ${cuda_bin}/../lib REQUIRED)
find_library(CUDA_BLAS_LIBRARY libcublasLt.so.13 HINTS ${cuda_bin}/../lib REQUIRED)
find_library(LIBTORCH_CUDA_LIBRARY torch_cuda REQUIRED)
find_library(LIBTORCH_C10_CUDA_LIBRARY c10_cuda REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc *.cu)
add_library(reprise_cuda MODULE ${sources})
target_include_directories(reprise_cuda SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
target_compile_options(reprise_cuda PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr -lineinfo>)
target_link_options(reprise_cuda PRIVATE LINKER:--no-undefined)
target_link_libraries(reprise_cuda PRIVATE reprise_options LibTorch::cpu
  ${LIBTORCH_CUDA_LIBRARY} ${LIBTORCH_C10_CUDA_LIBRARY} ${CUDA_RUNTIME_LIBRARY} ${CUDA_BLAS_LIBRARY})
add_dependencies(cuda_loader reprise_cuda)
