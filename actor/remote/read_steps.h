#ifndef ACTOR_REMOTE_READ_STEPS_H_
#define ACTOR_REMOTE_READ_STEPS_H_

#include "absl/status/status.h"
#include "actor/envs/referee.h"
#include "reprise/v1/environment.pb.h"

namespace reprise {

// Copies a client's message into the referee's step, if all its sizes are right, and has it reviewed.
absl::Status ReadSteps(const v1::Steps& steps, const v1::EnvironmentSpec& spec, Referee& referee);

}  // namespace reprise

#endif  // ACTOR_REMOTE_READ_STEPS_H_
