#ifndef ACTOR_ACTING_MATCHMAKER_H_
#define ACTOR_ACTING_MATCHMAKER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <random>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "actor/acting/stage.h"

namespace reprise {

// Chooses the opponents of self-play's training episodes, and keeps the pool of earlier weights that some come from.
class Matchmaker {
 public:
  // Adds its performers to `stage`, which must outlive it.
  static absl::StatusOr<std::unique_ptr<Matchmaker>> Create(Stage& stage, uint64_t seed);

  // Call it with every set of weights that the trained performer gets, the first before any episode.
  absl::Status Offer(absl::Span<const float> parameters, int64_t updates);

  // Either leaves the seats alone, or gives all but one of the trained performer's to an opponent.
  void Seat(absl::Span<int32_t> seats);

 private:
  Matchmaker(Stage& stage, uint64_t seed) : stage_(stage), config_(stage.config.agents()), random_(seed) {}

  size_t Below(size_t count) { return std::uniform_int_distribution<size_t>(0, count - 1)(random_); }

  Stage& stage_;
  const v1::AgentsConfig& config_;
  std::mt19937_64 random_;
  // An even sample of all that were ever added.
  std::vector<std::vector<float>> pool_;
  size_t added_ = 0;
  int64_t next_addition_ = 0;
  // New episodes get the first. The other finishes those that it has begun, and only then takes other weights.
  std::vector<int32_t> past_;
  int64_t episodes_until_change_ = 0;
};

}  // namespace reprise

#endif  // ACTOR_ACTING_MATCHMAKER_H_
