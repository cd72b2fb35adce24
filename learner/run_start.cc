#include "learner/run_start.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/config/config.h"

namespace reprise {
namespace {

bool Exists(const std::filesystem::path& path) {
  std::error_code unreadable;
  return std::filesystem::exists(path, unreadable);
}

// The keys that give a score its meaning.
std::string Scoring(const v1::RunConfig& config) {
  v1::RunConfig scoring;
  *scoring.mutable_env() = config.env();
  scoring.mutable_env()->clear_copies_per_process();
  *scoring.mutable_eval()->mutable_args() = config.eval().args();
  scoring.mutable_eval()->set_epsilon(config.eval().epsilon());
  scoring.mutable_eval()->set_max_episode_steps(config.eval().max_episode_steps());
  return ToYaml(scoring);
}

// What a new task's own measurements soon outweigh. Its rewards may be on any other scale.
v1::Moments AsPrior(v1::Moments moments) {
  constexpr int64_t kPriorCount = 10'000;
  moments.clear_reward_count();
  moments.clear_reward_magnitude();
  if (moments.count() <= kPriorCount) return moments;
  for (double& sum : *moments.mutable_squared_deviations()) sum *= kPriorCount / static_cast<double>(moments.count());
  moments.set_count(kPriorCount);
  return moments;
}

}  // namespace

absl::StatusOr<v1::RunConfig> ReadStoredConfig(const RunDirectory& directory) {
  if (!Exists(directory.config())) {
    return absl::NotFoundError(
        absl::StrCat(directory.path().string(), " is not a run directory: it has no config.yaml"));
  }
  return LoadConfig({}, directory.config(), {});
}

absl::StatusOr<Checkpoint> ReadWeights(const RunDirectory& directory, const v1::ModelConfig& model, bool latest) {
  const bool best = !latest && Exists(directory.best_checkpoint());
  return ReadCheckpoint(best ? directory.best_checkpoint() : directory.latest_checkpoint(), model, /*sections=*/1);
}

absl::StatusOr<RunStart> ResumeRun(const RunDirectory& directory, const v1::RunConfig& config) {
  ABSL_ASSIGN_OR_RETURN(const v1::RunConfig stored, ReadStoredConfig(directory));
  ABSL_RETURN_IF_ERROR(CheckResumable(stored, config));
  ABSL_ASSIGN_OR_RETURN(Checkpoint latest,
                        ReadCheckpoint(directory.latest_checkpoint(), config.model(), kSectionCount));
  latest.info.mutable_version()->set_epoch(latest.info.version().epoch() + 1);
  const bool is_same_task = Scoring(stored) == Scoring(config);
  if (!is_same_task) *latest.info.mutable_moments() = AsPrior(latest.info.moments());
  RunStart start{.checkpoint = std::move(latest)};
  if (is_same_task && Exists(directory.best_checkpoint())) {
    ABSL_ASSIGN_OR_RETURN(const Checkpoint best, ReadWeights(directory, config.model(), /*latest=*/false));
    start.best_return = best.info.evaluation().mean_return();
  }
  return start;
}

absl::StatusOr<RunStart> NewRun(const RunDirectory& directory, const v1::RunConfig& config,
                                const std::optional<std::filesystem::path>& source) {
  if (!directory.path().empty()) ABSL_RETURN_IF_ERROR(directory.CheckUnused());
  if (!source) return RunStart{};

  const RunDirectory from(*source);
  ABSL_ASSIGN_OR_RETURN(const v1::RunConfig stored, ReadStoredConfig(from));
  v1::RunConfig with_new_model = stored;
  *with_new_model.mutable_model() = config.model();
  ABSL_RETURN_IF_ERROR(WithContext(CheckResumable(stored, with_new_model), "--init-from needs the same model"));
  ABSL_ASSIGN_OR_RETURN(Checkpoint weights, ReadWeights(from, config.model(), /*latest=*/false));
  Checkpoint fresh{.plan = std::move(weights.plan), .state = {.sections = std::move(weights.state.sections)}};
  *fresh.info.mutable_moments() = AsPrior(weights.info.moments());
  return RunStart{.checkpoint = std::move(fresh)};
}

}  // namespace reprise
