// The orders in which a run can take its steps. All return OK at a stop, or when the process is asked to stop.
#ifndef LEARNER_SCHEDULE_H_
#define LEARNER_SCHEDULE_H_

#include "absl/status/status.h"
#include "learner/rollout_queue.h"
#include "learner/roster.h"
#include "learner/trainer.h"
#include "reprise/v1/config.pb.h"

namespace reprise {

// Updates whenever a batch is there. The shards' limiters hold the replay ratio.
absl::Status RunFreely(Trainer& trainer);

// Updates whenever a batch of rollouts is there, and lets actors play no further ahead than the next.
absl::Status RunOnPolicy(Trainer& trainer, Roster& roster, RolloutQueue& rollouts, const v1::RunConfig& config);

// What keeps a configuration from running in lockstep.
absl::Status CheckLockstep(const v1::RunConfig& config);

// Each actor in turn plays one period. Then come the updates that the ratio allows, or that `rollouts` has batches for
// if it is given, each with its priorities, its push and its evaluation complete before the next.
absl::Status RunInLockstep(Trainer& trainer, Roster& roster, RolloutQueue* rollouts, const v1::RunConfig& config);

}  // namespace reprise

#endif  // LEARNER_SCHEDULE_H_
