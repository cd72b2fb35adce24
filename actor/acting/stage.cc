#include "actor/acting/stage.h"

#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "actor/open_environments.h"
#include "common/base/status.h"
#include "common/checkpoint/checkpoint.h"
#include "common/model/sharing.h"
#include "common/spec/agents.h"
#include "common/spec/algorithm.h"
#include "common/spec/spec.h"

namespace reprise {
namespace {

// Only its own run's mixer or critic saw the state.
v1::EnvironmentSpec AsPlayed(v1::EnvironmentSpec spec) {
  spec.clear_state();
  return spec;
}

absl::StatusOr<Checkpoint> ReadPlayer(const RunDirectory& directory, const ModelPlan& trained,
                                      absl::Span<const int32_t> agents) {
  ABSL_ASSIGN_OR_RETURN(v1::RunConfig config, ReadStoredConfig(directory));
  config.mutable_model()->set_precision(trained.config.precision());
  ABSL_ASSIGN_OR_RETURN(Checkpoint checkpoint, ReadWeights(directory, config, /*latest=*/false));
  ABSL_RETURN_IF_ERROR(ExpectSameSpec(AsPlayed(checkpoint.plan.spec), AsPlayed(trained.spec)));
  for (const int agent : agents) {
    if (checkpoint.plan.network_of[agent] != ModelPlan::kNoNetwork) continue;
    return absl::FailedPreconditionError(absl::StrCat("it did not train ", AgentName(trained.spec, agent)));
  }
  return checkpoint;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Stage>> Stage::Open(PoolOptions environments, const v1::RunConfig& config) {
  environments.wants_state = IsCentralized(config.algorithm());
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<EnvironmentPool> pool, OpenEnvironments(environments));
  return Create(std::move(pool), std::move(environments), config);
}

absl::StatusOr<std::unique_ptr<Stage>> Stage::Create(std::unique_ptr<EnvironmentPool> pool, PoolOptions options,
                                                     const v1::RunConfig& config) {
  auto stage = std::make_unique<Stage>();
  stage->config = config;
  stage->options = std::move(options);
  stage->pool = std::move(pool);
  ABSL_RETURN_IF_ERROR(stage->Cast(stage->pool->spec()));
  return stage;
}

absl::Status Stage::Cast(const v1::EnvironmentSpec& spec) {
  ABSL_ASSIGN_OR_RETURN(ModelPlan plan, ModelPlan::Create(config, spec));
  ABSL_RETURN_IF_ERROR(Add(std::move(plan)).status());

  std::map<std::string, std::vector<int32_t>> fixed;
  for (int agent = 0; agent < spec.agent_count(); ++agent)
    fixed[FixedPolicy(config.agents(), spec, agent)].push_back(agent);
  fixed.erase("");
  seats.assign(spec.agent_count(), Performer::kTrained);
  for (const auto& [policy, agents] : fixed) {
    ABSL_ASSIGN_OR_RETURN(const int32_t performer, AddFixed(policy, agents));
    for (const int agent : agents) seats[agent] = performer;
  }
  return absl::OkStatus();
}

absl::StatusOr<int32_t> Stage::Add(ModelPlan plan) {
  Performer& performer = performers.emplace_back(Performer{.plan = std::move(plan)});
  ABSL_ASSIGN_OR_RETURN(performer.policy, Policy::Create(performer.plan, config.actor().device()));
  return static_cast<int32_t>(performers.size()) - 1;
}

absl::StatusOr<int32_t> Stage::AddFixed(const std::string& policy, absl::Span<const int32_t> agents) {
  if (policy == kRandomPolicy) return Performer::kRandom;
  absl::StatusOr<Checkpoint> checkpoint = ReadPlayer(RunDirectory(policy), plan(), agents);
  ABSL_RETURN_IF_ERROR(WithContext(checkpoint.status(),
                                   absl::StrCat("'", policy, "' is neither `random` nor a run that can play here")));
  ABSL_ASSIGN_OR_RETURN(const int32_t index, Add(std::move(checkpoint->plan)));
  ABSL_RETURN_IF_ERROR(performers[index].policy->Load(checkpoint->state.sections));
  return index;
}

}  // namespace reprise
