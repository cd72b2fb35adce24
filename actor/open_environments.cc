#include "actor/open_environments.h"

#include "actor/envs/builtin_pool.h"

namespace reprise {

absl::Status CheckEnvConfig(const v1::EnvConfig& env) { return FindBuiltin(env).status(); }

absl::StatusOr<std::unique_ptr<EnvironmentPool>> OpenEnvironments(const PoolOptions& options) {
  return OpenBuiltinPool(options);
}

}  // namespace reprise
