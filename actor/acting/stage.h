#ifndef ACTOR_ACTING_STAGE_H_
#define ACTOR_ACTING_STAGE_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "actor/envs/environment_pool.h"
#include "actor/envs/pool_options.h"
#include "common/model/plan.h"
#include "common/model/policy.h"

namespace reprise {

// A model that can play, with weights of its own.
struct Performer {
  // Seats name performers by their index in the stage. The first is the one that is trained.
  static constexpr int32_t kTrained = 0;
  static constexpr int32_t kRandom = -1;

  ModelPlan plan;
  std::unique_ptr<Policy> policy;
};

// Environments, and the models that play them. It belongs to the thread that opened it.
struct Stage {
  static absl::StatusOr<std::unique_ptr<Stage>> Open(PoolOptions environments, const v1::RunConfig& config);
  // On environments that are open already.
  static absl::StatusOr<std::unique_ptr<Stage>> Create(std::unique_ptr<EnvironmentPool> pool, PoolOptions options,
                                                       const v1::RunConfig& config);

  // The part of Open that needs no pool: adds the trained performer and those of `agents.policies`, and seats them.
  absl::Status Cast(const v1::EnvironmentSpec& spec);

  // Both return the new performer's index. One that is added with no weights needs them before it plays.
  absl::StatusOr<int32_t> Add(ModelPlan plan);
  // `policy` is `random`, or a run directory whose best checkpoint can play all of `agents`.
  absl::StatusOr<int32_t> AddFixed(const std::string& policy, absl::Span<const int32_t> agents);

  const ModelPlan& plan() const { return performers[Performer::kTrained].plan; }
  Policy& policy() const { return *performers[Performer::kTrained].policy; }

  v1::RunConfig config;
  PoolOptions options;
  std::unique_ptr<EnvironmentPool> pool;
  std::deque<Performer> performers;
  // Who plays each agent, as `agents.policies` says.
  std::vector<int32_t> seats;
};

}  // namespace reprise

#endif  // ACTOR_ACTING_STAGE_H_
