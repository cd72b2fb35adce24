#ifndef ACTOR_OPEN_ENVIRONMENTS_H_
#define ACTOR_OPEN_ENVIRONMENTS_H_

#include <memory>

#include "absl/status/statusor.h"
#include "actor/envs/environment_pool.h"
#include "actor/envs/pool_options.h"  // IWYU pragma: export
#include "reprise/v1/config.pb.h"

namespace reprise {

// What can be checked without starting anything: the form of the name, and a built-in environment's arguments.
absl::Status CheckEnvConfig(const v1::EnvConfig& env);

// Whether what it does in an episode is the result that users are after, so that an evaluation always shows one.
bool ShowsItsWork(const v1::EnvConfig& env);

// Returns once the spec is known, or with CANCELLED when the process is asked to stop. Python hosts end with the
// calling thread, so it must outlive the pool.
absl::StatusOr<std::unique_ptr<EnvironmentPool>> OpenEnvironments(const PoolOptions& options);

}  // namespace reprise

#endif  // ACTOR_OPEN_ENVIRONMENTS_H_
