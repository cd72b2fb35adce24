#ifndef LEARNER_UPDATE_OPTIMIZER_H_
#define LEARNER_UPDATE_OPTIMIZER_H_

#include <ATen/core/Tensor.h>

#include "common/checkpoint/training_state.h"
#include "common/kernels/portable/adam.h"
#include "common/model/device.h"
#include "common/model/layout.h"
#include "common/model/parameters.h"
#include "reprise/v1/config.pb.h"

namespace reprise {

// Owns the online and target weights, and moves them: gradient clipping, Adam, the step size's schedule and the target
// network's updates. A gradient that is not finite changes neither the online weights nor the moments.
class Optimizer {
 public:
  // `config` and `layout` must outlive the optimiser.
  Optimizer(const v1::LearnerConfig& config, const Device& device, const Layout& layout, const TrainingState& start);

  Parameters& online() { return online_; }
  Parameters& target() { return target_; }
  // [sections, size]
  const at::Tensor& sections() const { return sections_; }

  // Uses the online gradients. `state` is on the device. Fit for Backend::Record.
  void Step(kernels::StepState* state, bool ends_update);

 private:
  const v1::LearnerConfig& config_;
  const Layout& layout_;
  const at::Tensor sections_;
  Parameters online_;
  Parameters target_;
  at::Tensor sums_;
};

}  // namespace reprise

#endif  // LEARNER_UPDATE_OPTIMIZER_H_
