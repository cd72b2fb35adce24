#include "common/model/policy.h"

#include <ATen/Parallel.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/index_select.h>

#include <deque>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/model/network.h"
#include "common/spec/agents.h"

namespace reprise {
namespace {

absl::Status Run(absl::FunctionRef<void()> work) { return RunTensorWork("actor.env_copies or model.width", work); }

// The latest rows of one column, on the device, laid out as a batch of windows: [slots, rows, bytes].
class RecentRows {
 public:
  RecentRows(const Device& device, int64_t slots, int64_t rows) : device_(device), slots_(slots), rows_(rows) {}

  const void* Push(const void* row, int64_t bytes) {
    if (rows_ == 1 && !device_.is_cuda()) return row;
    if (!window_.defined()) {
      window_ = device_.Empty({slots_, rows_, bytes / slots_}, at::kByte).zero_();
      spare_ = window_.clone();
    }
    std::swap(window_, spare_);
    window_.narrow(1, 0, rows_ - 1).copy_(spare_.narrow(1, 1, rows_ - 1));
    window_.select(1, rows_ - 1)
        .copy_(at::from_blob(const_cast<void*>(row), {slots_, bytes / slots_}, at::kByte), /*non_blocking=*/true);
    return window_.const_data_ptr();
  }

 private:
  const Device& device_;
  int64_t slots_;
  int64_t rows_;
  at::Tensor window_, spare_;
};

class Group : public PolicyGroup {
 public:
  Group(const ModelPlan& plan, const Device& device, std::deque<Network>& networks, int copies)
      : plan_(plan),
        device_(device),
        networks_(networks),
        slots_(copies * plan.spec.agent_count()),
        action_bytes_(int64_t{slots_} * ActionWords(plan.spec) * int64_t{sizeof(int32_t)}),
        recent_(plan.tape.columns.size(), RecentRows(device, slots_, plan.config.stacked_frames())),
        agents_(slots_),
        state_(device.Empty({slots_, plan.StateWidth()}, at::kFloat).zero_()) {
    const int stack = plan.config.stacked_frames();
    inputs_.tape = {.items = slots_, .window = stack, .begin = stack - 1, .steps = 1};
    inputs_.columns.resize(recent_.size());
    for (int slot = 0; slot < slots_; ++slot) agents_[slot] = slot % plan.spec.agent_count();
    if (plan.tape.agent != TapeLayout::kNone) Push(plan.tape.agent, agents_.data(), slots_ * int64_t{sizeof(int32_t)});
  }

  absl::Status Observe(absl::Span<const std::vector<std::byte>> observations, const uint8_t* first,
                       const int32_t* previous_action) override {
    return Run([&] {
      inputs_.tape.first = static_cast<const uint8_t*>(Push(kFirstColumn, first, slots_));
      Push(kPreviousActionColumn, previous_action, action_bytes_);
      for (int key = 0; key < plan_.spec.observations_size(); ++key) {
        Push(kObservationColumn + key, observations[key].data(), std::ssize(observations[key]));
      }
    });
  }

  absl::StatusOr<Scores> Step(int index, absl::Span<const int32_t> slots, bool with_values) override {
    Scores scores;
    ABSL_RETURN_IF_ERROR(Run([&] {
      const bool is_all = std::ssize(slots) == slots_;
      inputs_.tape.starts = nullptr;
      if (!is_all) Choose(slots);
      inputs_.Prepare(plan_.networks[index].encoders, device_);
      auto* state = (is_all ? state_ : chosen_state_).mutable_data_ptr<float>();
      Network& network = networks_[index];
      const at::Tensor& features = network.Unroll(inputs_, {.before = state, .after = state}, /*keep=*/false);
      if (!is_all && plan_.StateWidth() > 0) state_.index_copy_(0, chosen_, chosen_state_);
      scores_ = network.Scores(features);
      if (device_.is_cuda()) scores_ = scores_.cpu();
      scores = {.actions = scores_.const_data_ptr<float>(), .values = with_values ? network.Values(features) : nullptr};
      if (scores.values != nullptr && device_.is_cuda()) {
        values_ = at::from_blob(const_cast<float*>(scores.values), {std::ssize(slots)}, state_.options()).cpu();
        scores.values = values_.const_data_ptr<float>();
      }
    }));
    return scores;
  }

  absl::Status ReadState(int slot, int count, float* out) const override {
    return Run([&] { at::from_blob(out, {count, plan_.StateWidth()}).copy_(state_.narrow(0, slot, count)); });
  }

 private:
  const void* Push(int column, const void* row, int64_t bytes) {
    return inputs_.columns[column] = recent_[column].Push(row, bytes);
  }

  // Narrows the inputs to these slots, and gathers their state.
  void Choose(absl::Span<const int32_t> slots) {
    const int64_t count = std::ssize(slots);
    const at::Tensor indices = at::from_blob(const_cast<int32_t*>(slots.data()), {count}, at::kInt);
    device_.Reuse(starts_, {count}, at::kInt).copy_(indices, /*non_blocking=*/true);
    device_.Reuse(chosen_state_, {count, plan_.StateWidth()}, at::kFloat);
    if (plan_.StateWidth() > 0) {
      at::index_select_out(chosen_state_, state_, 0, device_.Reuse(chosen_, {count}, at::kLong).copy_(starts_));
    }
    if (inputs_.tape.window > 1) starts_.mul_(inputs_.tape.window);
    inputs_.tape.starts = starts_.const_data_ptr<int32_t>();
    inputs_.tape.start_count = static_cast<int>(count);
  }

  const ModelPlan& plan_;
  const Device& device_;
  std::deque<Network>& networks_;
  const int slots_;
  const int64_t action_bytes_;
  std::vector<RecentRows> recent_;
  std::vector<int32_t> agents_;
  Inputs inputs_;
  at::Tensor state_, chosen_, starts_, chosen_state_, scores_, values_;
};

class NetworkPolicy : public Policy {
 public:
  NetworkPolicy(const ModelPlan& plan, const Device& device)
      : plan_(plan), parameters_(device, device.Empty({plan.size()}, at::kFloat)) {
    for (const NetworkPlan& network : plan.networks) networks_.emplace_back(network, parameters_);
  }

  absl::Status Load(absl::Span<const float> parameters) override {
    if (std::ssize(parameters) != plan_.size()) {
      return absl::InvalidArgumentError(
          absl::StrCat("expected ", plan_.size(), " parameters, received ", parameters.size()));
    }
    return Run([&] { parameters_.Load(parameters); });
  }

  absl::StatusOr<std::unique_ptr<PolicyGroup>> AddGroup(int copies) override {
    std::unique_ptr<PolicyGroup> group;
    ABSL_RETURN_IF_ERROR(Run([&] { group = std::make_unique<Group>(plan_, parameters_.device, networks_, copies); }));
    return group;
  }

 private:
  const ModelPlan& plan_;
  Parameters parameters_;
  std::deque<Network> networks_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Policy>> Policy::Create(const ModelPlan& plan, v1::Device device) {
  ABSL_ASSIGN_OR_RETURN(const Device opened, Device::Open(device, plan.config.precision(), "actor.device"));
  std::unique_ptr<Policy> policy;
  ABSL_RETURN_IF_ERROR(Run([&] {
    at::set_num_threads(1);
    policy = std::make_unique<NetworkPolicy>(plan, opened);
  }));
  return policy;
}

}  // namespace reprise
