#ifndef DEPLOY_LOCAL_LOCAL_RUN_H_
#define DEPLOY_LOCAL_LOCAL_RUN_H_

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace reprise {

struct LocalRun {
  std::string config_yaml;
  // For `reprise learner`, beside its configuration and addresses.
  std::vector<std::string> learner_arguments;
  int actors = 1;
  int shards = 1;
  bool evaluator = true;
  std::filesystem::path logs;
  // Takes a folder for each shard. Without it they keep no snapshots.
  std::filesystem::path snapshots;
  double snapshot_seconds = 0;
};

// Runs every role as a child, from the programs beside this one. They listen only on Unix sockets in a private folder.
// Returns the exit code of Supervise.
absl::StatusOr<int> RunLocally(const LocalRun& run);

}  // namespace reprise

#endif  // DEPLOY_LOCAL_LOCAL_RUN_H_
