#ifndef COMMON_KERNELS_CUDA_RUN_ROWS_H_
#define COMMON_KERNELS_CUDA_RUN_ROWS_H_

#include <cuda_runtime_api.h>

#include "common/kernels/backend.h"

namespace reprise::kernels::cuda {

// Queues a portable kernel, with a warp for each row. The caller checks cudaGetLastError.
void RunRows(const RowKernel& kernel, cudaStream_t stream);

}  // namespace reprise::kernels::cuda

#endif  // COMMON_KERNELS_CUDA_RUN_ROWS_H_
