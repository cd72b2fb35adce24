// Backend's operations on a layer.
#ifndef COMMON_KERNELS_CUDA_LINEAR_H_
#define COMMON_KERNELS_CUDA_LINEAR_H_

#include "common/kernels/backend.h"

namespace reprise::kernels::cuda {

void Linear(const Layer& layer, Matrix x, bool relu, Matrix y);
// dx may also be fp32.
void LinearInputGradient(const Layer& layer, Matrix dy, Matrix dx);
void LinearWeightGradient(Matrix x, Matrix dy, LayerGradient gradient);

}  // namespace reprise::kernels::cuda

#endif  // COMMON_KERNELS_CUDA_LINEAR_H_
