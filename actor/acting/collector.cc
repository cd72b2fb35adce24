#include "actor/acting/collector.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "common/base/seed.h"
#include "common/base/status.h"
#include "common/model/select_action.h"

namespace reprise {
namespace {

constexpr int kLeastBlockItems = 16;

}  // namespace

absl::StatusOr<std::unique_ptr<Stage>> Collector::OpenStage(const v1::Assignment& assignment,
                                                            const std::string& listen_address) {
  const v1::RunConfig& config = assignment.config();
  return Stage::Open({.env = config.env(),
                      .copies = config.actor().env_copies(),
                      .first_copy = assignment.index() * config.actor().env_copies(),
                      .seed = DeriveSeed(assignment.seed(), 0),
                      .listen_address = listen_address},
                     config.model(), config.actor().device());
}

absl::StatusOr<std::unique_ptr<replay::Writer>> Collector::OpenWriter(const v1::Assignment& assignment) {
  const v1::RunConfig& config = assignment.config();
  const auto& shards = assignment.shard_addresses();
  replay::WriterOptions options{.addresses = {shards.begin(), shards.end()},
                                .table = assignment.table(),
                                .first_shard = assignment.index() * config.actor().env_copies()};
  // Blocks that wait at the limiter grow stale, and a fast actor would fill each with many updates' worth of rows.
  if (config.replay().ratio() > 0) {
    options.block_items = std::max(kLeastBlockItems, config.actor().env_copies() / std::max(shards.size(), 1));
  }
  return replay::Writer::Connect(std::move(options));
}

absl::StatusOr<std::unique_ptr<Collector::Group>> Collector::MakeGroup(const Arrival& arrival) {
  const v1::ActorConfig& config = assignment_.config().actor();
  // Each actor's rungs span the whole ladder, so that the mix stays the same when one is slow or gone.
  const int64_t rungs = int64_t{config.count()} * config.env_copies();
  std::vector<double> epsilons;
  for (int64_t copy = arrival.first_copy - stage_.options.first_copy; epsilons.size() < arrival.copies; ++copy) {
    const int64_t rung = (copy * config.count() + assignment_.index()) % rungs;
    epsilons.push_back(LadderEpsilon(config.epsilon(), config.epsilon_exponent(), rung, rungs));
  }
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<PolicyGroup> policy, stage_.policy->AddGroup(arrival.copies));
  const ModelPlan& plan = stage_.plan;
  return std::unique_ptr<Group>(new Group{
      .player = {plan.spec, std::move(policy), epsilons, DeriveSeed(assignment_.seed(), 1 + arrival.group)},
      .tape = {writer_, plan.spec, WindowShape::Of(assignment_.config()), arrival.copies, plan.StateWidth()}});
}

absl::StatusOr<bool> Collector::Step(absl::Duration timeout, std::optional<int> group) {
  ABSL_ASSIGN_OR_RETURN(const std::optional<Arrival> arrival, stage_.pool->Next(timeout, group));
  if (!arrival) return false;
  if (arrival->step == nullptr) {
    if (const auto gone = groups_.extract(arrival->group)) ABSL_RETURN_IF_ERROR(Close(*gone.mapped()));
    return true;
  }
  auto found = groups_.find(arrival->group);
  if (found == groups_.end()) {
    ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Group> joined, MakeGroup(*arrival));
    found = groups_.emplace(arrival->group, std::move(joined)).first;
  }
  ABSL_RETURN_IF_ERROR(Play(*found->second, *arrival->step));
  stage_.pool->Act(arrival->group, found->second->player.actions());
  return true;
}

absl::Status Collector::Play(Group& group, const Timestep& step) {
  auto& [player, tape] = group;
  const int stepped =
      player.Observe(step, [&](int, v1::Episode episode) { *report_.add_episodes() = std::move(episode); });
  meter_.Add(step.observations, step.present, step.reward);
  ABSL_RETURN_IF_ERROR(tape.Reward(step.reward));
  if (float* state = tape.StateToFill()) ABSL_RETURN_IF_ERROR(player.policy().ReadState(state));
  ABSL_RETURN_IF_ERROR(player.Choose(step));
  tape.Write(step, player.first(), player.previous_actions(), player.actions());
  report_.set_env_steps(report_.env_steps() + stepped);
  report_.set_items(report_.items() + tape.TakeItemCount());
  return absl::OkStatus();
}

absl::Status Collector::Close(Group& group) {
  ABSL_RETURN_IF_ERROR(group.tape.Close());
  report_.set_items(report_.items() + group.tape.TakeItemCount());
  return absl::OkStatus();
}

absl::Status Collector::Close() {
  for (const auto& [index, group] : std::exchange(groups_, {})) ABSL_RETURN_IF_ERROR(Close(*group));
  return absl::OkStatus();
}

v1::Report Collector::TakeReport() {
  *report_.mutable_moments() = meter_.Take();
  report_.set_dropped_items(writer_.dropped_items() - std::exchange(reported_drops_, writer_.dropped_items()));
  return std::exchange(report_, {});
}

}  // namespace reprise
