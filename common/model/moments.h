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
  explicit MomentMeter(const ModelPlan& plan);

  // One step of N copies with A agents each. `observations` has each key [N, A, ...], and then the state [N, ...] if
  // the plan reads it. `counted` [N, A] marks the slots whose observation is real.
  void Add(absl::Span<const std::vector<std::byte>> observations, absl::Span<const uint8_t> counted,
           absl::Span<const float> rewards);
  // All that was added since the last call.
  v1::Moments Take();

 private:
  struct Key {
    template <typename Value>
    void Add(const Value* values);

    int index = 0;
    v1::DataType type = v1::DATA_TYPE_FLOAT32;
    // For each agent. Empty for the state.
    std::vector<uint8_t> seen_by;
    int64_t count = 0;
    // Sums are of differences from the first observation, so that a large mean costs no precision.
    std::vector<double> origins, sums, squares;
  };

  int agents_;
  std::vector<Key> keys_;
  v1::Moments rewards_;
};

// How many `counts` the moments have, once anything has been seen.
int NormalizedKeyCount(const ModelPlan& plan);

// INVALID_ARGUMENT unless they could have come from a MomentMeter of this plan. The functions below assume so.
absl::Status CheckMoments(const ModelPlan& plan, const v1::Moments& moments);

void MergeMoments(const ModelPlan& plan, const v1::Moments& more, v1::Moments& total);

// What a new task's own measurements soon outweigh. Its rewards may be on any other scale.
v1::Moments AsPrior(const ModelPlan& plan, v1::Moments moments);

// A part of the flat buffer.
struct Statistics {
  int64_t offset = 0;
  std::vector<float> values;
};

// The means and the scales of each encoder that normalises anything.
std::vector<Statistics> FeatureStatistics(const ModelPlan& plan, const v1::Moments& moments);

// What makes the mean magnitude of the rewards that are not zero 1.
float RewardScale(const v1::Moments& moments);

}  // namespace reprise

#endif  // COMMON_MODEL_MOMENTS_H_
