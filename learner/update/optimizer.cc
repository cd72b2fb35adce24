#include "learner/update/optimizer.h"

#include <ATen/ops/from_blob.h>

#include "common/kernels/portable/row_kernel.h"

namespace reprise {
namespace {

kernels::Bfloat16* NarrowCopy(const Parameters& parameters) {
  if (parameters.typed.is_same(parameters.values)) return nullptr;
  return static_cast<kernels::Bfloat16*>(parameters.typed.data_ptr());
}

}  // namespace

Optimizer::Optimizer(const v1::LearnerConfig& config, const Device& device, const Layout& layout,
                     const TrainingState& start)
    : config_(config),
      layout_(layout),
      sections_(device.Empty({kSectionCount, layout.size()}, at::kFloat).zero_()),
      online_(device, sections_[kOnlineSection]),
      target_(device, sections_[kTargetSection]),
      sums_(device.Empty({kernels::SumSquares::Chunk::Count(layout.size())}, at::kFloat)) {
  const int64_t size = layout.size();
  const absl::Span<const float> values = start.sections;
  const int64_t count = std::ssize(values) / size;
  sections_.narrow(0, 0, count).copy_(at::from_blob(const_cast<float*>(values.data()), {count, size}));
  online_.Load(values.first(size));
  target_.Load(values.subspan(count > kTargetSection ? kTargetSection * size : 0, size));
  // No layer writes the gradient of padding or of statistics, so Adam leaves those alone.
  online_.gradients = device.Empty({size}, at::kFloat).zero_();
}

void Optimizer::Step(kernels::StepState* state, bool ends_update) {
  kernels::Backend& backend = online_.device.backend();
  const int64_t size = sections_.size(1);
  const auto section = [&](Section index) { return sections_.mutable_data_ptr<float>() + index * size; };
  auto* gradients = online_.gradients.mutable_data_ptr<float>();
  auto* sums = sums_.mutable_data_ptr<float>();
  const auto decay_updates = static_cast<float>(config_.learning_rate_decay_updates());

  for (const TensorPlan& tensor : layout_.tensors()) {
    if (config_.weight_decay() == 0 || !tensor.name.ends_with(".weight")) continue;
    backend.Run({kernels::AddDecay{.values = section(kOnlineSection) + tensor.offset,
                                   .size = tensor.size,
                                   .rate = static_cast<float>(config_.weight_decay()),
                                   .gradients = gradients + tensor.offset}});
  }
  backend.Run({kernels::SumSquares{.values = gradients, .size = size, .sums = sums}});
  backend.Run({kernels::PlanStep{.sums = sums,
                                 .sum_count = static_cast<int>(sums_.numel()),
                                 .learning_rate = static_cast<float>(config_.learning_rate()),
                                 .decay_per_update = decay_updates > 0 ? 1 / decay_updates : 0,
                                 .max_gradient_norm = static_cast<float>(config_.max_gradient_norm()),
                                 .target_period = config_.target_period_updates(),
                                 .ends_update = ends_update,
                                 .state = state}});
  backend.Run({kernels::AdamStep{.size = size,
                                 .state = state,
                                 .epsilon = static_cast<float>(config_.adam_epsilon()),
                                 .target_step = static_cast<float>(config_.target_step()),
                                 .gradients = gradients,
                                 .first_moments = section(kFirstMomentSection),
                                 .second_moments = section(kSecondMomentSection),
                                 .values = section(kOnlineSection),
                                 .targets = section(kTargetSection),
                                 .narrow_values = NarrowCopy(online_),
                                 .narrow_targets = NarrowCopy(target_)}});
  // Whether the target moved is known only on the device.
  ++online_.version;
  ++target_.version;
}

}  // namespace reprise
