// The matrix products of a layer. Small ones are SmallProducts and the others are oneDNN's.
#ifndef COMMON_KERNELS_CPU_PRODUCT_H_
#define COMMON_KERNELS_CPU_PRODUCT_H_

#include "common/kernels/backend.h"
#include "common/kernels/cpu/prefetcher.h"

namespace reprise::kernels::cpu {

// As Backend::Linear. It may also fetch some of `next`.
void Project(const Layer& layer, Matrix x, bool relu, Matrix y, Prefetcher& next);

// As Backend::LinearInputGradient, but `dx` may also be fp32.
void ProjectBack(const Layer& layer, Matrix dy, Matrix dx, Prefetcher& next);

// As Backend::LinearWeightGradient.
void WeightGradient(Matrix x, Matrix dy, LayerGradient gradient);

}  // namespace reprise::kernels::cpu

#endif  // COMMON_KERNELS_CPU_PRODUCT_H_
