// What cuda_loader.cc looks up in libreprise_cuda.so.
#ifndef COMMON_KERNELS_CUDA_ENTRY_H_
#define COMMON_KERNELS_CUDA_ENTRY_H_

#include <string>

#include "common/kernels/backend.h"

// The process's CUDA backend, or null with the reason in `problem`.
extern "C" reprise::kernels::Backend* RepriseOpenCuda(std::string& problem);

#endif  // COMMON_KERNELS_CUDA_ENTRY_H_
