#ifndef COMMON_KERNELS_CPU_CONVOLUTION_H_
#define COMMON_KERNELS_CPU_CONVOLUTION_H_

#include <memory>

#include "common/kernels/backend.h"

namespace reprise::kernels::cpu {

// As Backend::NewConvolution. It goes through a batch in blocks of pictures, so any batch size is as good as another.
std::unique_ptr<Convolution> NewConvolution(const ConvolutionShape& shape);

}  // namespace reprise::kernels::cpu

#endif  // COMMON_KERNELS_CPU_CONVOLUTION_H_
