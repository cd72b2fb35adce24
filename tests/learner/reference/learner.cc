#include "tests/learner/reference/learner.h"

#include <ATen/ops/_fused_adam.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/scalar_tensor.h>

#include <algorithm>
#include <cmath>

#include "common/spec/algorithm.h"
#include "tests/learner/reference/algorithms.h"

namespace reprise::reference {

Learner::Learner(const v1::RunConfig& config, const ModelPlan& plan, const TrainingState& start)
    : config(config),
      plan(plan),
      sections(start.sections.begin(), start.sections.end()),
      updates(start.updates),
      steps(start.optimizer_steps) {}

Result Learner::Update(const HostBatch& host, double reward_scale) {
  const v1::LearnerConfig& learner = config.learner();
  const std::vector<at::Tensor> all =
      at::from_blob(sections.data(), {kSectionCount, plan.size()}, at::kDouble).unbind();
  const Batch batch(plan, host);
  const auto decay_updates = static_cast<double>(learner.learning_rate_decay_updates());
  const double rate =
      learner.learning_rate() / (decay_updates > 0 ? std::sqrt(1 + static_cast<double>(updates) / decay_updates) : 1);
  Result result{.figures = {{"learner/learning_rate", rate}}};

  const auto descend = [&](const std::function<at::Tensor(const Model&)>& loss_of) {
    const at::Tensor values = all[kOnlineSection].clone().requires_grad_();
    const Model model(plan, values, batch);
    at::Tensor loss = loss_of(model);
    for (const TensorPlan& tensor : plan.layout.tensors()) {
      if (tensor.name.ends_with(".weight") && learner.weight_decay() > 0) {
        loss = loss + learner.weight_decay() / 2 * model.Get(tensor.name).square().sum();
      }
    }
    loss.backward();
    const double norm = result.figures["learner/gradient_norm"] = values.grad().norm().item<double>();
    const double clip = learner.max_gradient_norm() > 0 ? std::min(1.0, learner.max_gradient_norm() / norm) : 1;
    at::_fused_adam_({all[kOnlineSection]}, {values.grad() * clip}, {all[kFirstMomentSection]},
                     {all[kSecondMomentSection]}, {}, {at::scalar_tensor(++steps, at::kFloat)}, rate, 0.9, 0.999, 0,
                     learner.adam_epsilon(), false, false);
  };
  const Task task{
      config, plan, batch, Units(config, batch, reward_scale), updates, all[kOnlineSection], all[kTargetSection],
      descend};
  (IsOnPolicy(config.algorithm()) ? LearnPolicy : LearnActionValues)(task, result);
  if (++updates % learner.target_period_updates() == 0) task.target.lerp_(task.online, learner.target_step());
  return result;
}

std::vector<double> Learner::Outputs(const HostBatch& host, int slot) {
  const Batch batch(plan, host);
  const WindowShape window = WindowShape::Of(config);
  at::Tensor state = batch.states.select(1, slot);
  const auto [scores, values] =
      Model(plan, at::from_blob(sections.data(), {plan.size()}, at::kDouble), batch)
          .Unroll({plan.network_of[slot], slot}, window.history, window.rows - window.history, state);
  return ToVector(at::cat({scores, values.unsqueeze(2)}, 2));
}

}  // namespace reprise::reference
