#include "learner/learner.h"

#include <algorithm>
#include <memory>
#include <numeric>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/base/clock.h"
#include "common/base/seed.h"
#include "common/base/status.h"
#include "common/config/config.h"
#include "common/metrics/progress.h"
#include "common/model/sharing.h"
#include "common/process/stop_signal.h"
#include "common/spec/algorithm.h"
#include "common/spec/spec.h"
#include "learner/actor_hub.h"
#include "learner/roster.h"
#include "learner/schedule.h"
#include "learner/trainer.h"
#include "learner/update/table.h"
#include "replay_server/client/tables.h"

namespace reprise {
namespace {

// How long the end of a run waits for an evaluation of the last weights.
constexpr double kLastEvaluationSeconds = 10;
constexpr absl::Duration kShowWaitingEvery = absl::Seconds(1);
constexpr double kLeastStartSeconds = 60;
constexpr unsigned kMaxUnpackThreads = 6;

enum SeedUse { kWeightSeed, kActorSeed, kShardSeed };

uint64_t RunSeed(const v1::RunConfig& config, const v1::CheckpointInfo& info, SeedUse use) {
  return DeriveSeed(DeriveSeed(config.seed(), info.version().epoch()), use);
}

// How many rollouts reach a shard together: an actor's copies complete theirs at the same step, unless they take turns.
int RolloutsAtOnce(const v1::RunConfig& config, const v1::EnvironmentSpec& spec) {
  const int copies = std::gcd(config.actor().env_copies(), config.env().copies_per_process());
  const int shards = config.replay().shards();
  return spec.turn_based() || config.env().name() == "remote" || copies % shards != 0 ? 1 : copies / shards;
}

// A shard would refuse the first rows too, but only after cutting what it has restored down to that size.
absl::Status CheckRoom(const v1::RunConfig& config, const v1::TableSpec& table) {
  double row_bytes = 0;
  for (const v1::ColumnSpec& column : table.row_columns()) {
    row_bytes += column.compressed() ? 0 : static_cast<double>(TensorBytes(column.tensor()));
  }
  const double needed = row_bytes * table.window_rows() * config.actor().count() * config.actor().env_copies();
  if (static_cast<double>(config.replay().capacity_bytes()) >= needed) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "replay.capacity_bytes must hold a window of each environment copy, which is at least ", needed, " bytes"));
}

// Owns the parts of a run, and builds them in the order in which they can be known.
class Learner {
 public:
  Learner(const LearnerOptions& options, RunStart start, std::unique_ptr<AppendFile> log_file)
      : options_(options),
        config_(options.run.config),
        directory_(options.run.directory),
        start_(std::move(start)),
        info_(start_.checkpoint ? start_.checkpoint->info : v1::CheckpointInfo()),
        display_({.log = std::move(log_file)}) {}

  absl::StatusOr<RunOutcome> Run() {
    ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<ActorHub> hub, ActorHub::Listen(options_.listen_address));
    if (!hub->address().starts_with("unix:")) ABSL_RETURN_IF_ERROR(display_.Print("Listening on " + hub->address()));
    Roster roster(*hub, Assignment(), start_.checkpoint ? std::optional(start_.checkpoint->plan.spec) : std::nullopt);
    while (roster.spec() == nullptr) {
      ABSL_RETURN_IF_ERROR(
          KeepWaiting(config_.env().name() == "remote" ? "waiting for a client" : "waiting for an actor"));
      roster.Poll(absl::Milliseconds(50));
    }
    ABSL_RETURN_IF_ERROR(BuildModel(*roster.spec()));
    ABSL_RETURN_IF_ERROR(OpenReplay());
    absl::StatusOr<RunOutcome> outcome = Train(roster);
    if (is_worthless_) directory_.RemoveResults();
    return outcome;
  }

 private:
  v1::Assignment Assignment() const {
    v1::Assignment assignment;
    *assignment.mutable_config() = config_;
    assignment.set_seed(RunSeed(config_, info_, kActorSeed));
    assignment.mutable_shard_addresses()->Add(options_.shard_addresses.begin(), options_.shard_addresses.end());
    assignment.set_table(kTapeTable);
    assignment.set_lockstep(options_.run.deterministic);
    return assignment;
  }

  absl::Status KeepWaiting(std::string note) {
    if (StopRequested()) return absl::CancelledError("stopped before training began");
    const double seconds = SteadySeconds() - started_;
    if (config_.stop().has_seconds() && seconds > std::max(config_.stop().seconds(), kLeastStartSeconds)) {
      return absl::DeadlineExceededError("stop.seconds passed while " + note);
    }
    if (absl::Seconds(seconds) < kShowWaitingEvery) return absl::OkStatus();
    return display_.Show({.seconds = seconds, .note = std::move(note)});
  }

  absl::Status BuildModel(const v1::EnvironmentSpec& spec) {
    ABSL_ASSIGN_OR_RETURN(plan_, ModelPlan::Create(config_, spec));
    const TrainingState state =
        start_.checkpoint ? std::move(start_.checkpoint->state)
                          : TrainingState{.sections = plan_.layout.InitialValues(RunSeed(config_, info_, kWeightSeed))};
    ABSL_ASSIGN_OR_RETURN(updater_,
                          Updater::Create(config_, plan_, state, {.deterministic = options_.run.deterministic}));
    return absl::OkStatus();
  }

  absl::Status OpenReplay() {
    v1::TableSpec table = ShardTable(config_, plan_);
    ABSL_RETURN_IF_ERROR(CheckRoom(config_, table));
    if (options_.run.deterministic) {
      table.clear_limiter();  // The schedule holds the ratio, and a limiter would stall it.
      table.mutable_limiter()->set_min_items(1);
    }
    for (size_t shard = 0; shard < options_.shard_addresses.size(); ++shard) {
      const std::string& address = options_.shard_addresses[shard];
      table.set_seed(DeriveSeed(RunSeed(config_, info_, kShardSeed), shard));
      absl::Status status;
      while (absl::IsDeadlineExceeded(status = replay::CreateTable(address, table, kShowWaitingEvery))) {
        ABSL_RETURN_IF_ERROR(KeepWaiting("waiting for the shard at " + address));
      }
      ABSL_RETURN_IF_ERROR(status);
      ABSL_ASSIGN_OR_RETURN(const v1::GetTableResponse held,
                            replay::GetTable(address, table.name(), absl::Seconds(30)));
      held_items_ += held.statistics().items();
    }
    const bool has_pixels = std::ranges::any_of(table.row_columns(), &v1::ColumnSpec::compressed);
    const unsigned threads = has_pixels ? std::thread::hardware_concurrency() / 2 : 1;
    replay::SamplerOptions sampling{.addresses = options_.shard_addresses,
                                    .table = table.name(),
                                    .batch_items = BatchItems(config_),
                                    .importance_exponent = config_.replay().importance_exponent(),
                                    .prefetch_batches = options_.run.deterministic ? 0 : kPrefetchBatches,
                                    .threads = static_cast<int>(std::clamp(threads, 1U, kMaxUnpackThreads)),
                                    .allocate = [this](int64_t bytes) { return updater_->AllocateBatch(bytes); }};
    if (!IsOnPolicy(config_.algorithm())) {
      ABSL_ASSIGN_OR_RETURN(sampler_, replay::Sampler::Connect(std::move(sampling)));
      return absl::OkStatus();
    }
    ABSL_ASSIGN_OR_RETURN(std::unique_ptr<RolloutQueue> rollouts,
                          RolloutQueue::Connect(std::move(sampling), table, RolloutsAtOnce(config_, plan_.spec)));
    rollouts_ = rollouts.get();
    sampler_ = std::move(rollouts);
    return absl::OkStatus();
  }

  absl::Status FollowSchedule(Trainer& trainer, Roster& roster) {
    if (options_.run.deterministic) return RunInLockstep(trainer, roster, rollouts_, config_);
    return rollouts_ == nullptr ? RunFreely(trainer) : RunOnPolicy(trainer, roster, *rollouts_, config_);
  }

  std::string Introduction() const {
    std::string text =
        absl::StrCat(options_.run.resume ? "Resuming " : "Training ", config_.env().name(), " with ",
                     AlgorithmName(config_.algorithm()), " in ", directory_.path().string(), "\n", Describe(plan_),
                     "\n  ", plan_.size(), " parameters, learning on ", updater_->Describe());
    if (options_.run.resume && !IsOnPolicy(config_.algorithm()))
      absl::StrAppend(&text, "\n  Replay starts with ", held_items_, " items.");
    if (IsSelfPlay(config_, plan_.spec)) {
      absl::StrAppend(&text, "\n  Self-play, scored against ", config_.eval().opponent(),
                      ". If the agents cooperate, set agents.self_play=off.");
    } else if (config_.eval().opponent() != kRandomPolicy) {
      absl::StrAppend(&text, "\n  eval.opponent has no effect, as this is not self-play.");
    }
    if (IsTeam(config_.algorithm()) && config_.agents().policies().empty() &&
        (plan_.spec.competitive() || plan_.networks.size() > 1)) {
      absl::StrAppend(&text,
                      "\n  All agents learn from one reward. If some are opponents, list them in agents.policies.");
    }
    return text;
  }

  // A resumed run's new settings replace the stored ones only once they have proved to work.
  absl::Status AdoptSettings() const {
    if (options_.run.resume && !start_.best_return) {
      ABSL_RETURN_IF_ERROR(directory_.RetireBestCheckpoint(info_.version().epoch() - 1));
    }
    return directory_.WriteConfig(ToYaml(config_));
  }

  absl::StatusOr<RunOutcome> Train(Roster& roster) {
    const bool is_new = !options_.run.resume;
    if (is_new) ABSL_RETURN_IF_ERROR(AdoptSettings());
    const RunPosition position{info_.seconds() + SteadySeconds() - started_, info_.env_steps(),
                               info_.version().updates()};
    ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<RunLog> log,
                          RunLog::Open(directory_, config_, plan_.spec, display_, position));
    ABSL_RETURN_IF_ERROR(display_.Print(Introduction()));
    const auto on_first_update = [&] { return is_new ? absl::OkStatus() : AdoptSettings(); };
    Trainer trainer({config_, plan_, directory_, roster, *updater_, *sampler_, *log, on_first_update}, info_,
                    start_.best_return, started_, options_.run.deterministic);
    absl::Status status = trainer.Begin(/*save=*/is_new);
    if (status.ok()) status = FollowSchedule(trainer, roster);
    const std::string stop(trainer.ReachedStop());
    status.Update(trainer.Settle());
    if (!trainer.has_updated() && !(is_new && status.ok() && !stop.empty())) {
      is_worthless_ = is_new;
      ABSL_RETURN_IF_ERROR(status);
      if (stop.empty()) return absl::CancelledError("stopped before the first update");
      return RunOutcome{.summary = trainer.Summary(), .stop = stop};
    }

    if (status.ok()) status = EvaluateLast(trainer);
    status.Update(trainer.SaveLast());
    const RunSummary summary = trainer.Summary();
    status.Update(directory_.WriteSummary(summary));
    ABSL_RETURN_IF_ERROR(status);
    return RunOutcome{.summary = summary, .stop = stop};
  }

  absl::Status EvaluateLast(Trainer& trainer) {
    ABSL_ASSIGN_OR_RETURN(const bool in_time, trainer.EvaluateLast(kLastEvaluationSeconds));
    if (in_time) return absl::OkStatus();
    return display_.Print(absl::StrCat("The last evaluation was given up after ", kLastEvaluationSeconds,
                                       " s, so `eval --latest` may beat the best checkpoint.\nFor quicker evaluations, "
                                       "lower eval.episodes or eval.max_episode_steps."));
  }

  const double started_ = SteadySeconds();
  const LearnerOptions& options_;
  const v1::RunConfig& config_;
  const RunDirectory directory_;
  RunStart start_;
  const v1::CheckpointInfo info_;
  ProgressDisplay display_;
  // Whether this is a new run that failed or was stopped before its first update.
  bool is_worthless_ = false;
  ModelPlan plan_;
  std::unique_ptr<Updater> updater_;
  std::unique_ptr<replay::Sampler> sampler_;
  // The sampler, in an on-policy run.
  RolloutQueue* rollouts_ = nullptr;
  // What the shards held before this part of the run.
  int64_t held_items_ = 0;
};

}  // namespace

absl::StatusOr<RunStart> PrepareRun(const RunOptions& options) {
  ABSL_RETURN_IF_ERROR(ValidateConfig(options.config));
  if (options.deterministic) ABSL_RETURN_IF_ERROR(CheckLockstep(options.config));
  const RunDirectory directory(options.directory);
  return options.resume ? ResumeRun(directory, options.config) : NewRun(directory, options.config, options.init_from);
}

absl::StatusOr<RunOutcome> RunLearner(const LearnerOptions& options) {
  const RunDirectory directory(options.run.directory);
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<RunLock> lock, directory.Lock());
  ABSL_ASSIGN_OR_RETURN(RunStart start, PrepareRun(options.run));
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<AppendFile> log_file, AppendFile::Open(directory.logs() / "learner.log"));
  return Learner(options, std::move(start), std::move(log_file)).Run();
}

}  // namespace reprise
