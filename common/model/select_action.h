// From a network's scores to an action.
#ifndef COMMON_MODEL_SELECT_ACTION_H_
#define COMMON_MODEL_SELECT_ACTION_H_

#include <cstdint>
#include <optional>
#include <random>
#include <utility>

#include "reprise/v1/config.pb.h"
#include "reprise/v1/tensor.pb.h"

namespace reprise {

// The words of an action are what the tape stores. A quantity's is in units where its bounds are -1 and 1, and may lie
// beyond them.
class ActionSelector {
 public:
  explicit ActionSelector(v1::ActionSpec spec) : spec_(std::move(spec)) {}

  // The legal action with the best scores or, with probability `epsilon`, any legal one. False if a score is NaN.
  bool Best(const float* scores, const uint8_t* legal, double epsilon, std::mt19937_64& random, int32_t* words) const;

  // Draws from a policy, and returns the log-probability. Nothing if a score is NaN.
  std::optional<float> Sample(const float* scores, const uint8_t* legal, std::mt19937_64& random, int32_t* words) const;

  void Any(const uint8_t* legal, std::mt19937_64& random, int32_t* words) const;

  // The action that the environment gets: quantities in its units, and within their bounds.
  void Convert(const int32_t* words, int32_t* out) const;

 private:
  v1::ActionSpec spec_;
};

// The ε of rung `rung` out of `rungs` (Horgan et al., 2018). A lone rung is the middle one.
double LadderEpsilon(double base, double exponent, int64_t rung, int64_t rungs);

// The ε of any schedule but the ladder, once the run has taken `env_steps`.
double ScheduledEpsilon(const v1::ActorConfig& config, int64_t env_steps);

}  // namespace reprise

#endif  // COMMON_MODEL_SELECT_ACTION_H_
