#ifndef ACTOR_ENVS_FRAME_SKIP_H_
#define ACTOR_ENVS_FRAME_SKIP_H_

#include "absl/status/statusor.h"
#include "actor/envs/environment.h"

namespace reprise {

// `kind`, with each action taken `frames` times and the rewards summed. It stops early when an agent ends or joins, or
// when an action is no longer legal.
absl::StatusOr<EnvironmentKind> WithFrameSkip(EnvironmentKind kind, int frames);

}  // namespace reprise

#endif  // ACTOR_ENVS_FRAME_SKIP_H_
