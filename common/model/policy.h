// The model as actors use it. This header is free of LibTorch.
#ifndef COMMON_MODEL_POLICY_H_
#define COMMON_MODEL_POLICY_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/model/plan.h"
#include "reprise/v1/config.pb.h"

namespace reprise {

// The policy's memory of one group of N environment copies with A agents each. It must not outlive its Policy.
class PolicyGroup {
 public:
  virtual ~PolicyGroup() = default;

  // Takes one step: each key's observations [N, A, ...], and `first` and `previous_action` [N, A]. Returns a score for
  // each action, [N, A, actions], which is valid until the policy's next step for any group.
  virtual absl::StatusOr<const float*> Step(absl::Span<const std::vector<std::byte>> observations, const uint8_t* first,
                                            const int32_t* previous_action) = 0;
  // Copies out the recurrent state, [N, A, state width].
  virtual absl::Status ReadState(float* out) const = 0;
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
