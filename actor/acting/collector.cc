#include "actor/acting/collector.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "common/base/seed.h"
#include "common/base/status.h"
#include "common/model/sharing.h"
#include "common/spec/algorithm.h"

namespace reprise {
namespace {

constexpr int kLeastBlockItems = 16;

enum SeedUse { kEnvironmentSeed, kMatchSeed, kFirstGroupSeed };

}  // namespace

PoolOptions Collector::Environments(const v1::Assignment& assignment, const std::string& listen_address) {
  const v1::RunConfig& config = assignment.config();
  return {.env = config.env(),
          .copies = config.actor().env_copies(),
          .first_copy = assignment.index() * config.actor().env_copies(),
          .seed = DeriveSeed(assignment.seed(), kEnvironmentSeed),
          .wants_state = IsCentralized(config.algorithm()),
          .listen_address = listen_address};
}

absl::StatusOr<std::unique_ptr<Stage>> Collector::OpenStage(const v1::Assignment& assignment,
                                                            const std::string& listen_address) {
  return Stage::Open(Environments(assignment, listen_address), assignment.config());
}

absl::StatusOr<std::unique_ptr<replay::Writer>> Collector::OpenWriter(const v1::Assignment& assignment) {
  const v1::RunConfig& config = assignment.config();
  const auto& shards = assignment.shard_addresses();
  replay::WriterOptions options{.addresses = {shards.begin(), shards.end()},
                                .table = assignment.table(),
                                .first_shard = assignment.index() * config.actor().env_copies()};
  // Blocks that wait at the limiter grow stale, and a fast actor would fill each with many updates' worth of rows.
  if (!IsOnPolicy(config.algorithm()) && config.replay().ratio() > 0) {
    options.block_items = std::max(kLeastBlockItems, config.actor().env_copies() / std::max(shards.size(), 1));
  }
  return replay::Writer::Connect(std::move(options));
}

absl::Status Collector::Adopt(absl::Span<const float> parameters, const v1::Version& version, int64_t run_steps) {
  version_ = version;
  run_steps_ = std::max(run_steps_, run_steps);
  ABSL_RETURN_IF_ERROR(stage_.policy().Load(parameters));
  if (!IsSelfPlay(stage_.config, stage_.plan().spec)) return absl::OkStatus();
  if (matchmaker_ == nullptr) {
    ABSL_ASSIGN_OR_RETURN(matchmaker_, Matchmaker::Create(stage_, DeriveSeed(assignment_.seed(), kMatchSeed)));
  }
  return matchmaker_->Offer(parameters, version.updates());
}

absl::StatusOr<Collector::Group> Collector::MakeGroup(const Arrival& arrival) {
  const v1::ActorConfig& config = assignment_.config().actor();
  // Remote groups start again and again, and must not repeat their draws.
  const uint64_t use = kFirstGroupSeed + arrival.group + (starts_[arrival.group]++ << 32);
  PlayerOptions options{.is_training = true, .seed = DeriveSeed(assignment_.seed(), use)};
  // Each actor's rungs span the whole ladder, so that the mix stays the same when one is slow or gone.
  const int64_t rungs = int64_t{config.count()} * config.env_copies();
  for (int64_t copy = arrival.first_copy - stage_.options.first_copy; options.epsilons.size() < arrival.copies;
       ++copy) {
    const int64_t rung = (copy * config.count() + assignment_.index()) % rungs;
    options.epsilons.push_back(LadderEpsilon(config.epsilon(), config.epsilon_exponent(), rung, rungs));
  }
  if (matchmaker_ != nullptr) options.seat = [this](int, absl::Span<int32_t> seats) { matchmaker_->Seat(seats); };
  Group group;
  ABSL_ASSIGN_OR_RETURN(group.player, Player::Create(stage_, std::move(options)));
  group.recorder = Recorder::Create(writer_, stage_, *group.player);
  return group;
}

absl::StatusOr<bool> Collector::Step(absl::Duration timeout, std::optional<int> group) {
  ABSL_ASSIGN_OR_RETURN(const std::optional<Arrival> arrival, stage_.pool->Next(timeout, group));
  if (!arrival) return false;
  if (arrival->step == nullptr) {
    if (const auto gone = groups_.extract(arrival->group)) ABSL_RETURN_IF_ERROR(Close(gone.mapped()));
    return true;
  }
  auto found = groups_.find(arrival->group);
  if (found == groups_.end()) {
    ABSL_ASSIGN_OR_RETURN(Group joined, MakeGroup(*arrival));
    found = groups_.emplace(arrival->group, std::move(joined)).first;
  }
  ABSL_RETURN_IF_ERROR(Play(found->second, *arrival->step));
  stage_.pool->Act(arrival->group, found->second.player->actions());
  return true;
}

absl::Status Collector::Play(Group& group, const Timestep& step) {
  const auto& [player, recorder] = group;
  const int stepped =
      player->Observe(step, [&](int, v1::Episode episode) { *report_.add_episodes() = std::move(episode); });
  const v1::ActorConfig& config = assignment_.config().actor();
  run_steps_ += int64_t{stepped} * config.count();
  if (config.epsilon_schedule() != v1::EPSILON_SCHEDULE_LADDER)
    player->SetEpsilon(ScheduledEpsilon(config, run_steps_));
  Measure(step);
  ABSL_RETURN_IF_ERROR(recorder->BeforeChoice(step));
  ABSL_RETURN_IF_ERROR(player->Choose(step));
  ABSL_RETURN_IF_ERROR(recorder->AfterChoice(step, version_.updates()));
  report_.set_env_steps(report_.env_steps() + stepped);
  report_.set_items(report_.items() + recorder->TakeItemCount());
  return absl::OkStatus();
}

void Collector::Measure(const Timestep& step) {
  observed_.resize(step.present.size());
  for (size_t slot = 0; slot < observed_.size(); ++slot) {
    observed_[slot] = step.present[slot] && step.standing[slot] != v1::STANDING_WAITING;
  }
  meter_.Add(step.observations, observed_, step.reward);
}

absl::Status Collector::Close(Group& group) {
  ABSL_RETURN_IF_ERROR(group.recorder->Close());
  report_.set_items(report_.items() + group.recorder->TakeItemCount());
  return absl::OkStatus();
}

absl::Status Collector::Close() {
  for (auto& [index, group] : std::exchange(groups_, {})) ABSL_RETURN_IF_ERROR(Close(group));
  return absl::OkStatus();
}

v1::Report Collector::TakeReport() {
  *report_.mutable_moments() = meter_.Take();
  *report_.mutable_version() = version_;
  report_.set_dropped_items(writer_.dropped_items() - std::exchange(reported_drops_, writer_.dropped_items()));
  reported_items_ += report_.items();
  return std::exchange(report_, {});
}

}  // namespace reprise
