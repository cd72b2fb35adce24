// Matrix products whose operands fit in the cache. oneDNN takes most of a microsecond to start, and a sixth of a small
// weight gradient's time to transpose.
//
// They work in lanes of 32 bits: one fp32 value, or two bf16 values that follow each other in the sum.
#ifndef COMMON_KERNELS_CPU_SMALL_PRODUCT_H_
#define COMMON_KERNELS_CPU_SMALL_PRODUCT_H_

#include "common/kernels/backend.h"
#include "common/kernels/cpu/prefetcher.h"

namespace reprise::kernels::cpu {

// c = a b + bias, and then max(c, 0) if `relu`. `bias` may be null. `b` has a's type and is cut into panels, each 16
// lanes wide and padded with zeros to a multiple of 16 lanes high.
void SmallProduct(Matrix a, const void* b, const float* bias, bool relu, Matrix c, Prefetcher& next);

// Adds dyᵀ x to `gradient`. Both are copied first, so they should have few rows.
void AddSmallGradient(Matrix x, Matrix dy, float* gradient, Prefetcher& next);

// Adds every row of `matrix` to `sum`.
void AddRows(Matrix matrix, float* sum);

}  // namespace reprise::kernels::cpu

#endif  // COMMON_KERNELS_CPU_SMALL_PRODUCT_H_
