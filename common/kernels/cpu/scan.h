// The recurrent pass, as Backend describes it.
#ifndef COMMON_KERNELS_CPU_SCAN_H_
#define COMMON_KERNELS_CPU_SCAN_H_

#include <cstddef>

#include "common/kernels/backend.h"

namespace reprise::kernels::cpu {

size_t ScanWorkspaceBytes(const Scan& scan);
void ScanForward(const Scan& scan);
void ScanInputGradient(const Scan& scan, Matrix dy, Matrix dx);
void ScanWeightGradients(const Scan& scan, LayerGradient input, LayerGradient recurrent);

}  // namespace reprise::kernels::cpu

#endif  // COMMON_KERNELS_CPU_SCAN_H_
