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
  RunStart start{.checkpoint = std::move(latest)};
  if (Exists(directory.best_checkpoint())) {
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
  *fresh.info.mutable_moments() = weights.info.moments();
  return RunStart{.checkpoint = std::move(fresh)};
}

}  // namespace reprise
