#include "learner/run_start.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/config/config.h"
#include "common/model/moments.h"
#include "common/spec/algorithm.h"

namespace reprise {
namespace {

// The keys that give a score its meaning.
std::string Scoring(const v1::RunConfig& config) {
  v1::RunConfig scoring;
  *scoring.mutable_env() = config.env();
  scoring.mutable_env()->clear_copies_per_process();
  if (config.env().name() == "remote") {
    for (const char* plumbing : {"listen", "processes"}) scoring.mutable_env()->mutable_args()->erase(plumbing);
  }
  *scoring.mutable_eval()->mutable_args() = config.eval().args();
  scoring.mutable_eval()->set_epsilon(config.eval().epsilon());
  scoring.mutable_eval()->set_max_episode_steps(config.eval().max_episode_steps());
  scoring.mutable_eval()->set_opponent(config.eval().opponent());
  scoring.mutable_agents()->set_self_play(config.agents().self_play());
  return ToYaml(scoring);
}

}  // namespace

absl::StatusOr<RunStart> ResumeRun(const RunDirectory& directory, const v1::RunConfig& config) {
  ABSL_ASSIGN_OR_RETURN(const v1::RunConfig stored, ReadStoredConfig(directory));
  ABSL_RETURN_IF_ERROR(CheckResumable(stored, config));
  ABSL_ASSIGN_OR_RETURN(Checkpoint latest, ReadCheckpoint(directory.latest_checkpoint(), config, kSectionCount));
  latest.info.mutable_version()->set_epoch(latest.info.version().epoch() + 1);
  const bool is_same_task = Scoring(stored) == Scoring(config);
  if (!is_same_task) *latest.info.mutable_moments() = AsPrior(latest.plan, latest.info.moments());
  RunStart start{.checkpoint = std::move(latest)};
  std::error_code unreadable;
  if (is_same_task && std::filesystem::exists(directory.best_checkpoint(), unreadable)) {
    ABSL_ASSIGN_OR_RETURN(const Checkpoint best, ReadWeights(directory, config, /*latest=*/false));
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
  if (IsOnPolicy(stored.algorithm()) != IsOnPolicy(config.algorithm()) ||
      IsCentralized(stored.algorithm()) != IsCentralized(config.algorithm())) {
    return absl::FailedPreconditionError(absl::StrCat(source->string(), " was trained with ",
                                                      AlgorithmName(stored.algorithm()), ", whose weights do not fit ",
                                                      AlgorithmName(config.algorithm())));
  }
  v1::RunConfig with_new_model = stored;
  *with_new_model.mutable_model() = config.model();
  ABSL_RETURN_IF_ERROR(WithContext(CheckResumable(stored, with_new_model), "--init-from needs the same model"));
  ABSL_ASSIGN_OR_RETURN(Checkpoint weights, ReadWeights(from, config, /*latest=*/false));
  Checkpoint fresh{.plan = std::move(weights.plan), .state = {.sections = std::move(weights.state.sections)}};
  *fresh.info.mutable_moments() = AsPrior(fresh.plan, weights.info.moments());
  return RunStart{.checkpoint = std::move(fresh)};
}

}  // namespace reprise
