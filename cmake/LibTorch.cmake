# Defines LibTorch::cpu, from conda-forge's libtorch or from PyTorch's wheel.
#
# The wheel's include folder also holds old protobuf, oneDNN and fmt headers of its own, so targets see it only
# through links to the folders that are really LibTorch's.
find_path(LIBTORCH_INCLUDE_DIR ATen/ATen.h REQUIRED)
find_library(LIBTORCH_CPU_LIBRARY torch_cpu REQUIRED)
find_library(LIBTORCH_C10_LIBRARY c10 REQUIRED)

set(libtorch_headers ${PROJECT_BINARY_DIR}/libtorch)
file(MAKE_DIRECTORY ${libtorch_headers})
foreach(folder ATen c10 torch)
  file(CREATE_LINK ${LIBTORCH_INCLUDE_DIR}/${folder} ${libtorch_headers}/${folder} SYMBOLIC)
endforeach()

add_library(LibTorch::cpu INTERFACE IMPORTED)
target_include_directories(LibTorch::cpu INTERFACE ${libtorch_headers})
target_link_libraries(LibTorch::cpu INTERFACE ${LIBTORCH_CPU_LIBRARY} ${LIBTORCH_C10_LIBRARY})
