#ifndef COMMON_KERNELS_CUDA_MATMUL_H_
#define COMMON_KERNELS_CUDA_MATMUL_H_

#include "common/kernels/backend.h"

namespace reprise::kernels::cuda {

// result = left right + bias, and then max(result, 0) if `relu`.
struct Product {
  Matrix left;
  bool transpose_left = false;
  Matrix right;
  bool transpose_right = false;
  const void* bias = nullptr;  // Optional, in the result's type.
  bool relu = false;           // Only with a bias.
  Matrix result;
};

// Through cuBLASLt, with sums in fp32 and in a fixed order.
void Matmul(const Product& product);

}  // namespace reprise::kernels::cuda

#endif  // COMMON_KERNELS_CUDA_MATMUL_H_
