// Backend's scan.
#ifndef COMMON_KERNELS_CUDA_SCAN_H_
#define COMMON_KERNELS_CUDA_SCAN_H_

#include <cstddef>

#include "common/kernels/backend.h"

namespace reprise::kernels::cuda {

size_t ScanWorkspaceBytes(const Scan& scan);
void ScanForward(const Scan& scan);
void ScanInputGradient(const Scan& scan, Matrix dy, Matrix dx);
void ScanWeightGradients(const Scan& scan, LayerGradient input, LayerGradient recurrent);

}  // namespace reprise::kernels::cuda

#endif  // COMMON_KERNELS_CUDA_SCAN_H_
