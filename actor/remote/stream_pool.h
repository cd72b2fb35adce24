// Pools whose groups are clients of the EnvironmentService.
#ifndef ACTOR_REMOTE_STREAM_POOL_H_
#define ACTOR_REMOTE_STREAM_POOL_H_

#include <memory>

#include "absl/status/statusor.h"
#include "actor/envs/environment_pool.h"
#include "actor/envs/pool_options.h"

namespace reprise {

// Starts Python hosts, a group each, and returns once all have joined. Any fault of theirs is the pool's error.
absl::StatusOr<std::unique_ptr<EnvironmentPool>> OpenPythonPool(const PoolOptions& options);

// Listens, and returns once a first client has joined. A client at fault is refused, and leaves. A newcomer takes over
// the group number and copy indices of one that left with as many copies, so that reconnecting does not grow the pool.
absl::StatusOr<std::unique_ptr<EnvironmentPool>> OpenRemotePool(const PoolOptions& options);

}  // namespace reprise

#endif  // ACTOR_REMOTE_STREAM_POOL_H_
