#include "deploy/local/local_run.h"

#include <memory>

#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/process/private_folder.h"
#include "common/tensor_file/atomic_file.h"
#include "deploy/local/supervisor.h"

namespace reprise {

absl::StatusOr<int> RunLocally(const LocalRun& run) {
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<PrivateFolder> folder, PrivateFolder::Create());
  const std::filesystem::path config = folder->path() / "config.yaml";
  ABSL_RETURN_IF_ERROR(WriteFileAtomically(config, {run.config_yaml}));
  const std::filesystem::path reprise = std::filesystem::read_symlink("/proc/self/exe");
  const std::string learner_address = folder->SocketAddress("learner");

  ChildOptions learner{.name = "learner", .arguments = {reprise, "learner", config, "--listen", learner_address}};
  learner.arguments.insert(learner.arguments.end(), run.learner_arguments.begin(), run.learner_arguments.end());
  std::vector<ChildOptions> shards;
  for (int shard = 0; shard < run.shards; ++shard) {
    const std::string name = absl::StrCat("replay-", shard);
    const std::string address = folder->SocketAddress(name);
    shards.push_back({.name = name, .arguments = {reprise.parent_path() / "reprise-replay", "--listen", address}});
    if (!run.snapshots.empty()) {
      std::vector<std::string>& arguments = shards.back().arguments;
      arguments.insert(arguments.end(), {"--snapshot-dir", run.snapshots / absl::StrCat("shard-", shard),
                                         "--snapshot-seconds", absl::StrCat(run.snapshot_seconds)});
    }
    learner.arguments.insert(learner.arguments.end(), {"--shard", address});
  }
  std::vector<ChildOptions> players;
  players.reserve(run.actors + 1);
  for (int actor = 0; actor < run.actors; ++actor) {
    players.push_back(
        {.name = absl::StrCat("actor-", actor), .arguments = {reprise, "actor", "--learner", learner_address}});
  }
  if (run.evaluator) {
    players.push_back(
        {.name = "evaluator", .arguments = {reprise, "actor", "--learner", learner_address, "--evaluate"}});
  }
  return Supervise(
      {.lead = learner, .groups = {players, shards}, .logs = run.logs, .last_group_grace = absl::Minutes(5)});
}

}  // namespace reprise
