// Checkpoint files. docs/architecture.md gives the format.
#ifndef COMMON_CHECKPOINT_CHECKPOINT_H_
#define COMMON_CHECKPOINT_CHECKPOINT_H_

#include <filesystem>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/checkpoint/training_state.h"
#include "common/model/plan.h"
#include "common/run_directory/run_directory.h"
#include "reprise/v1/checkpoint.pb.h"

namespace reprise {

struct Checkpoint {
  v1::CheckpointInfo info;
  ModelPlan plan;
  TrainingState state;
};

// `sections` are the first sections of a TrainingState.
absl::Status WriteCheckpoint(const std::filesystem::path& path, const ModelPlan& plan, absl::Span<const float> sections,
                             v1::CheckpointInfo info);

// Reads its first `sections`. Refuses, by name, a file that is damaged, of a later format, or not of `config`'s model.
absl::StatusOr<Checkpoint> ReadCheckpoint(const std::filesystem::path& path, const v1::RunConfig& config, int sections);

absl::StatusOr<v1::RunConfig> ReadStoredConfig(const RunDirectory& directory);

// The weights of the best checkpoint, or of the latest if `latest` is set or there is no best.
absl::StatusOr<Checkpoint> ReadWeights(const RunDirectory& directory, const v1::RunConfig& config, bool latest);

}  // namespace reprise

#endif  // COMMON_CHECKPOINT_CHECKPOINT_H_
