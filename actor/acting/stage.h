#ifndef ACTOR_ACTING_STAGE_H_
#define ACTOR_ACTING_STAGE_H_

#include <memory>

#include "absl/status/statusor.h"
#include "actor/envs/environment_pool.h"
#include "actor/open_environments.h"
#include "common/model/plan.h"
#include "common/model/policy.h"
#include "reprise/v1/config.pb.h"

namespace reprise {

// Environments, and a policy that fits them. It belongs to the thread that opened it.
struct Stage {
  static absl::StatusOr<std::unique_ptr<Stage>> Open(const PoolOptions& environments, const v1::ModelConfig& model,
                                                     v1::Device device);

  PoolOptions options;
  std::unique_ptr<EnvironmentPool> pool;
  ModelPlan plan;
  std::unique_ptr<Policy> policy;
};

}  // namespace reprise

#endif  // ACTOR_ACTING_STAGE_H_
