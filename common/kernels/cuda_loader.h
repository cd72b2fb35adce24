// The CUDA code is a library of its own, so that programs start quickly and work without it.
#ifndef COMMON_KERNELS_CUDA_LOADER_H_
#define COMMON_KERNELS_CUDA_LOADER_H_

#include "absl/status/statusor.h"
#include "common/kernels/backend.h"

namespace reprise::kernels {

// Whether this process is offered an NVIDIA GPU, usable or not. An empty CUDA_VISIBLE_DEVICES offers none.
bool HasNvidiaGpu();

// Loads the library, and with it LibTorch's CUDA side, so the first call must precede all tensor work. An error says
// why the GPU cannot be used.
absl::StatusOr<Backend*> CudaBackend();

}  // namespace reprise::kernels

#endif  // COMMON_KERNELS_CUDA_LOADER_H_
