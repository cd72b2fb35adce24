#ifndef ACTOR_ENVS_PREPROCESSING_H_
#define ACTOR_ENVS_PREPROCESSING_H_

#include <memory>

#include "absl/status/statusor.h"
#include "actor/envs/environment_pool.h"
#include "reprise/v1/config.pb.h"

namespace reprise {

// `pool` after `env.without_keys`, `env.grey` and `env.resize`. Refuses one that does not apply to its spec.
absl::StatusOr<std::unique_ptr<EnvironmentPool>> WithPreprocessing(std::unique_ptr<EnvironmentPool> pool,
                                                                   const v1::EnvConfig& env);

}  // namespace reprise

#endif  // ACTOR_ENVS_PREPROCESSING_H_
