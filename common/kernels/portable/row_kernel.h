#ifndef COMMON_KERNELS_PORTABLE_ROW_KERNEL_H_
#define COMMON_KERNELS_PORTABLE_ROW_KERNEL_H_

#include <variant>

#include "common/kernels/portable/adam.h"
#include "common/kernels/portable/inputs.h"
#include "common/kernels/portable/relu_gradient.h"
#include "common/kernels/portable/td_loss.h"

namespace reprise::kernels {

// Every portable kernel (see lanes.h). One that is listed here runs on every backend.
struct RowKernel {
  std::variant<GatherFirst, EncodeFeatures, StackFrames, ReluGradient, TdLoss, SumSquares, PlanStep, AdamStep> kernel;
};

}  // namespace reprise::kernels

#endif  // COMMON_KERNELS_PORTABLE_ROW_KERNEL_H_
