// What a run starts from. Everything here only reads, so a refusal leaves all as it was.
#ifndef LEARNER_RUN_START_H_
#define LEARNER_RUN_START_H_

#include <filesystem>
#include <optional>

#include "absl/status/statusor.h"
#include "common/checkpoint/checkpoint.h"
#include "common/run_directory/run_directory.h"
#include "reprise/v1/config.pb.h"

namespace reprise {

struct RunStart {
  // Nothing for fresh weights.
  std::optional<Checkpoint> checkpoint;
  // The best checkpoint's score, in a resumed run that has one and still scores in the same way.
  std::optional<double> best_return;
};

// Goes on from the latest checkpoint, in the next epoch.
absl::StatusOr<RunStart> ResumeRun(const RunDirectory& directory, const v1::RunConfig& config);

// A new run in an unused directory, with the weights and normalisation of the run in `source` if that is given.
absl::StatusOr<RunStart> NewRun(const RunDirectory& directory, const v1::RunConfig& config,
                                const std::optional<std::filesystem::path>& source);

}  // namespace reprise

#endif  // LEARNER_RUN_START_H_
