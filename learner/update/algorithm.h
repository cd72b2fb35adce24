#ifndef LEARNER_UPDATE_ALGORITHM_H_
#define LEARNER_UPDATE_ALGORITHM_H_

#include <memory>

#include "common/kernels/portable/td_loss.h"
#include "common/model/inputs.h"
#include "common/model/parameters.h"
#include "common/model/plan.h"
#include "reprise/v1/config.pb.h"

namespace reprise {

// All of it is on the device.
struct TrainingBatch {
  Inputs inputs;                        // Burn-in first.
  const float* state = nullptr;         // [sequences, state width], from before the first step.
  const float* weights = nullptr;       // [items]
  const float* reward_scale = nullptr;  // [1]
};

class Algorithm {
 public:
  virtual ~Algorithm() = default;

  // Fills the online parameters' gradients and, for each item, `losses`. It must be fit for Backend::Record.
  virtual void ComputeGradients(const TrainingBatch& batch, kernels::ItemLoss* losses) = 0;
};

// All of them outlive the algorithm.
struct AlgorithmParts {
  const v1::RunConfig& config;
  const ModelPlan& plan;
  const Parameters& online;
  const Parameters& target;
};

}  // namespace reprise

#endif  // LEARNER_UPDATE_ALGORITHM_H_
