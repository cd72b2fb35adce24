#ifndef ACTOR_OPEN_ENVIRONMENTS_H_
#define ACTOR_OPEN_ENVIRONMENTS_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "actor/envs/environment_pool.h"
#include "reprise/v1/config.pb.h"

namespace reprise {

struct PoolOptions {
  v1::EnvConfig env;
  int copies = 1;
  // The run-wide index of the first.
  int first_copy = 0;
  uint64_t seed = 0;
  bool evaluation = false;
  // Where `remote` environments dial in.
  std::string listen_address;
};

// What can be checked without starting anything: the form of the name, and a built-in environment's arguments.
absl::Status CheckEnvConfig(const v1::EnvConfig& env);

// Returns once the spec is known, or with CANCELLED when the process is asked to stop.
absl::StatusOr<std::unique_ptr<EnvironmentPool>> OpenEnvironments(const PoolOptions& options);

}  // namespace reprise

#endif  // ACTOR_OPEN_ENVIRONMENTS_H_
