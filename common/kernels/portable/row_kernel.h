#ifndef COMMON_KERNELS_PORTABLE_ROW_KERNEL_H_
#define COMMON_KERNELS_PORTABLE_ROW_KERNEL_H_

#include <variant>

#include "common/kernels/portable/action_values.h"
#include "common/kernels/portable/adam.h"
#include "common/kernels/portable/advantages.h"
#include "common/kernels/portable/embedding.h"
#include "common/kernels/portable/inputs.h"
#include "common/kernels/portable/mixing.h"
#include "common/kernels/portable/ppo_loss.h"
#include "common/kernels/portable/relu_gradient.h"
#include "common/kernels/portable/shuffle.h"
#include "common/kernels/portable/td_loss.h"

namespace reprise::kernels {

// Every portable kernel (see lanes.h). One that is listed here runs on every backend.
struct RowKernel {
  std::variant<GatherFirst, EncodeFeatures, GatherFeatures, StackFrames, Embed, EmbedGradient, ReluGradient,
               ActionValues, ActionValueGradient, TdLoss, SumMembers, Mix, MixGradient, PlaceValues, EstimateAdvantages,
               PoolRollouts, PickSequences, PolicyLoss, CriticLoss, AddDecay, SumSquares, PlanStep, AdamStep>
      kernel;
};

}  // namespace reprise::kernels

#endif  // COMMON_KERNELS_PORTABLE_ROW_KERNEL_H_
