// The model as actors use it. This header is free of LibTorch.
#ifndef COMMON_MODEL_POLICY_H_
#define COMMON_MODEL_POLICY_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/model/plan.h"

namespace reprise {

// What a network made of one step. It is valid until the policy's next step for any group.
struct Scores {
  // [slots, the action head's outputs]
  const float* actions = nullptr;
  // [slots], if they were asked for and the network has a value head.
  const float* values = nullptr;
};

// The policy's memory of one group of N environment copies with A agents each. Slots count the N x A agents. It must
// not outlive its Policy.
class PolicyGroup {
 public:
  virtual ~PolicyGroup() = default;

  // Shows it a step: each key's observations [N, A, ...], `first` [N, A] and `previous_action` [N, A, words]. They must
  // stay as they are until the last call of Step.
  virtual absl::Status Observe(absl::Span<const std::vector<std::byte>> observations, const uint8_t* first,
                               const int32_t* previous_action) = 0;

  // Runs a network on some of its agents' slots, in rising order, and moves their recurrent state on.
  virtual absl::StatusOr<Scores> Step(int network, absl::Span<const int32_t> slots, bool with_values) = 0;

  // Copies out the recurrent state of consecutive slots, [count, state width].
  virtual absl::Status ReadState(int slot, int count, float* out) const = 0;
};

// Belongs to the thread that created it, where it limits LibTorch and the kernels to that one thread.
class Policy {
 public:
  // `plan` must outlive the policy.
  static absl::StatusOr<std::unique_ptr<Policy>> Create(const ModelPlan& plan, v1::Device device);

  virtual ~Policy() = default;

  // The plan's whole flat buffer. It must be called before the first step.
  virtual absl::Status Load(absl::Span<const float> parameters) = 0;

  virtual absl::StatusOr<std::unique_ptr<PolicyGroup>> AddGroup(int copies) = 0;
};

}  // namespace reprise

#endif  // COMMON_MODEL_POLICY_H_
