#ifndef ACTOR_ACTING_TRIAL_H_
#define ACTOR_ACTING_TRIAL_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "actor/acting/stage.h"
#include "reprise/v1/learner.pb.h"

namespace reprise {

struct TrialOptions {
  uint64_t seed = 0;
  // After this time it settles for fewer episodes.
  double seconds = 0;
  // If set, it says who has each seat in an episode.
  std::function<void(int episode, absl::Span<int32_t> seats)> seat;
  // If set, it sees each step of the first episode.
  std::function<absl::Status(const Timestep& step)> watcher;
};

// Plays one evaluation's episodes on a stage whose groups are all at their first step, and returns them. Local groups
// are left so again.
//
// A remote client that leaves or lags forfeits its episodes to the others, even those that it finished: dropping only
// the ones that were cut off would favour short episodes. UNAVAILABLE if clients keep leaving.
absl::StatusOr<std::vector<v1::Episode>> PlayTrial(Stage& stage, const TrialOptions& options,
                                                   absl::FunctionRef<bool()> give_up);

}  // namespace reprise

#endif  // ACTOR_ACTING_TRIAL_H_
