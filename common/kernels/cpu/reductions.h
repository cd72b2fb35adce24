// Sums that are too narrow for a matrix product to pay.
#ifndef COMMON_KERNELS_CPU_REDUCTIONS_H_
#define COMMON_KERNELS_CPU_REDUCTIONS_H_

#include "common/kernels/backend.h"

namespace reprise::kernels::cpu {

// Backend::Linear as one dot product per output, straight from the layer's own weights.
void ProjectByDots(const Layer& layer, Matrix x, bool relu, Matrix y);

// Overwrites `sum` with the sum of the rows.
void SumRows(Matrix matrix, float* sum);

}  // namespace reprise::kernels::cpu

#endif  // COMMON_KERNELS_CPU_REDUCTIONS_H_
