// Matrix products on oneDNN, with the primitives kept per thread and the packed weights per layer.
#ifndef COMMON_KERNELS_CPU_PRODUCT_H_
#define COMMON_KERNELS_CPU_PRODUCT_H_

#include "common/kernels/backend.h"

namespace reprise::kernels::cpu {

// Whether oneDNN may use the processor's bf16 instructions.
bool HasBfloat16Products();

// As Backend's Linear, LinearInputGradient and LinearWeightGradient, but `dx` may also be fp32.
void Project(const Layer& layer, Matrix x, bool relu, Matrix y);
void ProjectBack(const Layer& layer, Matrix dy, Matrix dx);
void WeightGradient(Matrix x, Matrix dy, float* gradient);

}  // namespace reprise::kernels::cpu

#endif  // COMMON_KERNELS_CPU_PRODUCT_H_
