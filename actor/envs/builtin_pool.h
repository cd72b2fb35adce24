#ifndef ACTOR_ENVS_BUILTIN_POOL_H_
#define ACTOR_ENVS_BUILTIN_POOL_H_

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "actor/envs/environment.h"
#include "actor/envs/environment_pool.h"
#include "actor/envs/pool_options.h"

namespace reprise {

// Refuses an unknown name or argument.
absl::StatusOr<EnvironmentKind> FindBuiltin(const v1::EnvConfig& env);

// One group, which steps on the caller's thread inside Act and Reset. So Next never waits.
absl::StatusOr<std::unique_ptr<EnvironmentPool>> OpenBuiltinPool(const PoolOptions& options);
// The same, for the library at `path`.
absl::StatusOr<std::unique_ptr<EnvironmentPool>> OpenPluginPool(const PoolOptions& options, std::string_view path);

}  // namespace reprise

#endif  // ACTOR_ENVS_BUILTIN_POOL_H_
