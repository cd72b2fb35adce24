#include "learner/update/batch_views.h"

#include <ATen/ops/from_blob.h>
#include <ATen/ops/index_select.h>

#include <algorithm>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "common/spec/agents.h"
#include "common/spec/algorithm.h"

namespace reprise {
namespace {

at::Tensor Upload(const Device& device, absl::Span<const int32_t> values) {
  const int64_t count = std::ssize(values);
  return device.Empty({count}, at::kInt).copy_(at::from_blob(const_cast<int32_t*>(values.data()), {count}, at::kInt));
}

}  // namespace

NetworkView::NetworkView(const AlgorithmParts& parts, int network)
    : plan_(parts.plan),
      device_(parts.device),
      index_(network),
      members_(plan_.spec.turn_based() ? 1 : static_cast<int>(plan().agents.size())),
      network_of_(Upload(device_, plan_.network_of)) {
  if (!IsBox(plan().actions)) choices_ = Upload(device_, plan().actions.choices());
  const int slots = plan_.tape.slots;
  if (members_ == slots) return;
  const int window = WindowShape::Of(parts.config).rows;
  std::vector<int32_t> starts;
  std::vector<int32_t> state_rows;
  for (int item = 0; item < BatchItems(parts.config); ++item) {
    for (const int agent : plan().agents) {
      starts.push_back(item * window * slots + agent);
      state_rows.push_back(item * slots + agent);
    }
  }
  starts_ = Upload(device_, starts);
  state_rows_ = Upload(device_, state_rows);
}

kernels::ActionSpace NetworkView::space() const {
  return {.choices = choices_.defined() ? choices_.const_data_ptr<int32_t>() : nullptr,
          .words = ActionWords(plan().actions),
          .outputs = static_cast<int>(plan().action.back().outputs)};
}

kernels::Owners NetworkView::Owners(const TrainingBatch& batch) const {
  if (plan_.networks.size() == 1) return {};
  return {.agent = batch.Column<int32_t>(plan_.tape.agent), .network_of = network_of_.const_data_ptr<int32_t>()};
}

kernels::TapeView NetworkView::Tape(const TrainingBatch& batch) const {
  kernels::TapeView tape = batch.tape;
  if (starts_.defined()) {
    tape.starts = starts_.const_data_ptr<int32_t>();
    tape.start_count = static_cast<int>(starts_.numel());
  }
  return tape;
}

const float* NetworkView::State(const TrainingBatch& batch) {
  if (!starts_.defined() || batch.state == nullptr) return batch.state;
  device_.Reuse(state_, {starts_.numel(), plan_.StateWidth()}, at::kFloat);
  const at::Tensor all =
      at::from_blob(const_cast<float*>(batch.state), {batch.tape.sequences(), plan_.StateWidth()}, state_.options());
  return Floats(at::index_select_out(state_, all, 0, state_rows_));
}

const Inputs& NetworkView::Read(const TrainingBatch& batch, const kernels::TapeView& tape) {
  inputs_.tape = tape;
  inputs_.columns = batch.columns;
  inputs_.Prepare(plan().encoders, device_);
  return inputs_;
}

const Inputs& CentralView::Read(const TrainingBatch& batch, const kernels::TapeView& tape) {
  inputs_.tape = tape;
  inputs_.columns = batch.columns;
  inputs_.Prepare(*parts_.plan.Encoders().back(), parts_.device);
  return inputs_;
}

kernels::Units UnitsOf(const AlgorithmParts& parts, const TrainingBatch& batch, const kernels::TapeView& tape) {
  const bool is_team = IsTeam(parts.plan.algorithm);
  double factor = parts.config.learner().reward_factor();
  if (is_team && parts.config.env().team_reward() == v1::TEAM_REWARD_MEAN) {
    factor /= static_cast<double>(tape.agents - std::ranges::count(parts.plan.network_of, ModelPlan::kNoNetwork));
  }
  return {.tape = tape,
          .members = is_team ? tape.agents : 1,
          .reward_factor = static_cast<float>(factor),
          .reward_scale = batch.reward_scale};
}

at::Tensor MakeColumn(const AlgorithmParts& parts, at::ScalarType type) {
  return parts.device.Empty({BatchItems(parts.config), WindowShape::Of(parts.config).rows, parts.plan.tape.slots}, type)
      .zero_();
}

}  // namespace reprise
