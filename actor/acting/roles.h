// The two roles that join a learner. Both return OK when its run is over, or when the process is asked to stop.
#ifndef ACTOR_ACTING_ROLES_H_
#define ACTOR_ACTING_ROLES_H_

#include <string>

#include "absl/status/status.h"

namespace reprise {

// `listen_address` is where remote environments dial in.
absl::Status RunActor(const std::string& learner_address, const std::string& listen_address);

absl::Status RunEvaluator(const std::string& learner_address);

}  // namespace reprise

#endif  // ACTOR_ACTING_ROLES_H_
