#ifndef COMMON_KERNELS_CPU_RUN_ROWS_H_
#define COMMON_KERNELS_CPU_RUN_ROWS_H_

#include "common/kernels/backend.h"

namespace reprise::kernels::cpu {

// Runs a portable kernel, as compiled for this processor's best instruction set.
void RunRows(const RowKernel& kernel);

}  // namespace reprise::kernels::cpu

#endif  // COMMON_KERNELS_CPU_RUN_ROWS_H_
