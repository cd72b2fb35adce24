// Normalisation: actors measure fresh steps, the learner merges their measurements and turns them into scales.
#ifndef COMMON_MODEL_MOMENTS_H_
#define COMMON_MODEL_MOMENTS_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "common/model/plan.h"
#include "reprise/v1/learner.pb.h"

namespace reprise {

class MomentMeter {
 public:
  // `plan` must outlive the meter.
  explicit MomentMeter(const ModelPlan& plan);

  // One step of several agents: each key's observations, and each agent's presence and reward.
  void Add(absl::Span<const std::vector<std::byte>> observations, absl::Span<const uint8_t> present,
           absl::Span<const float> rewards);
  // All that was added since the last call.
  v1::Moments Take();

 private:
  const ModelPlan& plan_;
  v1::Moments counts_;
  // Sums are of differences from the first observation, so that a large mean costs no precision.
  std::vector<double> origins_;
  std::vector<double> sums_;
  std::vector<double> squares_;
};

// INVALID_ARGUMENT unless they could have come from a MomentMeter of this plan.
absl::Status CheckMoments(const ModelPlan& plan, const v1::Moments& moments);

void MergeMoments(const v1::Moments& more, v1::Moments& total);

// The part of the flat buffer that starts at plan.means: the means and the scales.
std::vector<float> FeatureStatistics(const ModelPlan& plan, const v1::Moments& moments);

// What makes the mean magnitude of the rewards that are not zero 1.
float RewardScale(const v1::Moments& moments);

}  // namespace reprise

#endif  // COMMON_MODEL_MOMENTS_H_
