#ifndef LEARNER_LEARNER_H_
#define LEARNER_LEARNER_H_

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/run_directory/run_directory.h"
#include "learner/run_start.h"
#include "reprise/v1/config.pb.h"

namespace reprise {

struct RunOptions {
  v1::RunConfig config;
  std::filesystem::path directory;
  bool resume = false;
  std::optional<std::filesystem::path> init_from;
  bool deterministic = false;
};

struct LearnerOptions {
  RunOptions run;
  std::string listen_address;
  // As many as `replay.shards`. Actors must be able to reach them too.
  std::vector<std::string> shard_addresses;
};

struct RunOutcome {
  RunSummary summary;
  // The key in `stop` that ended the run. Empty if the process was asked to stop.
  std::string stop;
};

// Checks the options and reads what the run starts from. It writes nothing, and a new run may have no directory yet.
absl::StatusOr<RunStart> PrepareRun(const RunOptions& options);

// Trains until a stop is reached or the process is asked to stop, and saves, after a failure too if it can. A run that
// fails or is stopped (which is CANCELLED) before its first update leaves nothing new but its logs.
absl::StatusOr<RunOutcome> RunLearner(const LearnerOptions& options);

}  // namespace reprise

#endif  // LEARNER_LEARNER_H_
