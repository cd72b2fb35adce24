// Where a local run's shards keep their snapshots: replay/K/shard-N in its directory. A resume whose settings do not
// fit the stored rows gets a new K, so that the old rows are still there if it fails to start.
#ifndef DEPLOY_LOCAL_REPLAY_FOLDERS_H_
#define DEPLOY_LOCAL_REPLAY_FOLDERS_H_

#include <filesystem>

#include "absl/status/statusor.h"
#include "common/run_directory/run_directory.h"
#include "reprise/v1/config.pb.h"

namespace reprise {

// Makes the folder if need be, with a copy of the settings that its rows were played with.
absl::StatusOr<std::filesystem::path> ChooseReplayFolder(const RunDirectory& directory, const v1::RunConfig& config,
                                                         bool resume);

// Removes those that a resume with the run's stored settings would not use.
void RemoveStaleReplayFolders(const RunDirectory& directory);

}  // namespace reprise

#endif  // DEPLOY_LOCAL_REPLAY_FOLDERS_H_
