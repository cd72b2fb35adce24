#ifndef ACTOR_REMOTE_REMOTE_ARGUMENTS_H_
#define ACTOR_REMOTE_REMOTE_ARGUMENTS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "reprise/v1/config.pb.h"

namespace reprise {

// The `env.args` of a remote run, as they apply to one actor.
struct RemoteArguments {
  static absl::StatusOr<RemoteArguments> Read(const v1::EnvConfig& env, int actor);

  std::string listen;
  // A program and its arguments. Empty if the user starts the clients.
  std::vector<std::string> command;
  // How many of it to keep running.
  int processes = 0;
};

}  // namespace reprise

#endif  // ACTOR_REMOTE_REMOTE_ARGUMENTS_H_
