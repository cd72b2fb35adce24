#ifndef ACTOR_REMOTE_PYTHON_POOL_H_
#define ACTOR_REMOTE_PYTHON_POOL_H_

#include <memory>

#include "absl/status/statusor.h"
#include "actor/envs/environment_pool.h"
#include "actor/envs/pool_options.h"

namespace reprise {

// Starts Python hosts, a group each, and returns once all have joined. Any fault of theirs is the pool's error.
absl::StatusOr<std::unique_ptr<EnvironmentPool>> OpenPythonPool(const PoolOptions& options);

}  // namespace reprise

#endif  // ACTOR_REMOTE_PYTHON_POOL_H_
