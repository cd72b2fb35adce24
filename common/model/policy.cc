#include "common/model/policy.h"

#include <ATen/Parallel.h>
#include <ATen/ops/from_blob.h>

#include <utility>

#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/model/device.h"
#include "common/model/inputs.h"
#include "common/model/network.h"
#include "common/model/parameters.h"

namespace reprise {
namespace {

absl::Status Run(absl::FunctionRef<void()> work) { return RunTensorWork("actor.env_copies or model.width", work); }

// The latest rows of one column, on the device, laid out as a batch of windows: [copies, rows, bytes].
class RecentRows {
 public:
  RecentRows(const Device& device, int64_t copies, int64_t rows) : device_(device), copies_(copies), rows_(rows) {}

  const void* Push(const void* row, int64_t bytes) {
    if (rows_ == 1 && !device_.is_cuda()) return row;
    if (!window_.defined()) {
      window_ = device_.Empty({copies_, rows_, bytes / copies_}, at::kByte).zero_();
      spare_ = window_.clone();
    }
    std::swap(window_, spare_);
    window_.narrow(1, 0, rows_ - 1).copy_(spare_.narrow(1, 1, rows_ - 1));
    window_.select(1, rows_ - 1)
        .copy_(at::from_blob(const_cast<void*>(row), {copies_, bytes / copies_}, at::kByte), /*non_blocking=*/true);
    return window_.const_data_ptr();
  }

 private:
  const Device& device_;
  int64_t copies_;
  int64_t rows_;
  at::Tensor window_, spare_;
};

class QGroup : public PolicyGroup {
 public:
  QGroup(const ModelPlan& plan, const Device& device, Network& network, int copies)
      : plan_(plan),
        device_(device),
        network_(network),
        first_(device, copies, plan.config.stacked_frames()),
        previous_action_(first_),
        observations_(plan.spec.observations_size(), first_) {
    const int stack = plan.config.stacked_frames();
    inputs_.tape = {
        .items = copies, .window = stack, .agents = plan.spec.agent_count(), .begin = stack - 1, .steps = 1};
    inputs_.observations.resize(observations_.size());
    state_ = device.Empty({inputs_.tape.sequences(), plan.StateWidth()}, at::kFloat).zero_();
  }

  absl::StatusOr<const float*> Step(absl::Span<const std::vector<std::byte>> observations, const uint8_t* first,
                                    const int32_t* previous_action) override {
    ABSL_RETURN_IF_ERROR(Run([&] {
      const int64_t agents = inputs_.tape.sequences();
      inputs_.tape.first = static_cast<const uint8_t*>(first_.Push(first, agents));
      inputs_.tape.previous_action =
          static_cast<const int32_t*>(previous_action_.Push(previous_action, agents * int64_t{sizeof(int32_t)}));
      for (size_t key = 0; key < observations.size(); ++key) {
        inputs_.observations[key] = observations_[key].Push(observations[key].data(), std::ssize(observations[key]));
      }
      inputs_.Prepare(plan_, device_);
      auto* state = state_.mutable_data_ptr<float>();
      // The value head adds the same to every action, so it is not needed to choose one.
      scores_ = network_.Advantage(network_.Unroll(inputs_, {.before = state, .after = state}, /*keep=*/false));
      if (device_.is_cuda()) scores_ = scores_.cpu();
    }));
    return scores_.const_data_ptr<float>();
  }

  absl::Status ReadState(float* out) const override {
    return Run([&] { at::from_blob(out, state_.sizes()).copy_(state_); });
  }

 private:
  const ModelPlan& plan_;
  const Device& device_;
  Network& network_;
  RecentRows first_;
  RecentRows previous_action_;
  std::vector<RecentRows> observations_;
  Inputs inputs_;
  at::Tensor state_, scores_;
};

class QPolicy : public Policy {
 public:
  QPolicy(const ModelPlan& plan, const Device& device)
      : plan_(plan), parameters_(device, device.Empty({plan.size}, at::kFloat)), network_(plan, parameters_) {}

  absl::Status Load(absl::Span<const float> parameters) override {
    if (std::ssize(parameters) != plan_.size) {
      return absl::InvalidArgumentError(
          absl::StrCat("expected ", plan_.size, " parameters, received ", parameters.size()));
    }
    return Run([&] { parameters_.Load(parameters); });
  }

  absl::StatusOr<std::unique_ptr<PolicyGroup>> AddGroup(int copies) override {
    std::unique_ptr<PolicyGroup> group;
    ABSL_RETURN_IF_ERROR(Run([&] { group = std::make_unique<QGroup>(plan_, parameters_.device, network_, copies); }));
    return group;
  }

 private:
  const ModelPlan& plan_;
  Parameters parameters_;
  Network network_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Policy>> Policy::Create(const ModelPlan& plan, v1::Device device) {
  ABSL_ASSIGN_OR_RETURN(const Device opened, Device::Open(device, plan.config.precision(), "actor.device"));
  std::unique_ptr<Policy> policy;
  ABSL_RETURN_IF_ERROR(Run([&] {
    at::set_num_threads(1);
    policy = std::make_unique<QPolicy>(plan, opened);
  }));
  return policy;
}

}  // namespace reprise
