#ifndef COMMON_KERNELS_CUDA_CONVOLUTION_H_
#define COMMON_KERNELS_CUDA_CONVOLUTION_H_

#include <memory>

#include "common/kernels/backend.h"

namespace reprise::kernels::cuda {

// As Backend::NewConvolution: cuDNN's, through LibTorch.
std::unique_ptr<Convolution> NewConvolution(const ConvolutionShape& shape, Backend& backend);

}  // namespace reprise::kernels::cuda

#endif  // COMMON_KERNELS_CUDA_CONVOLUTION_H_
