#include "deploy/local/replay_folders.h"

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/config/config.h"
#include "common/tensor_file/atomic_file.h"

namespace reprise {
namespace {

// The keys that give stored rows their shape, their shard and their meaning. Empty if there are none to read.
std::string RowSettings(const absl::StatusOr<v1::RunConfig>& config) {
  if (!config.ok() || config->replay().snapshot_seconds() == 0) return "";
  v1::RunConfig rows;
  *rows.mutable_env() = config->env();
  rows.mutable_env()->clear_copies_per_process();
  // A remote run's arguments only say where its clients are.
  if (rows.env().name() == "remote") rows.mutable_env()->clear_args();
  rows.mutable_replay()->set_shards(config->replay().shards());
  rows.mutable_replay()->set_sampling(config->replay().sampling());
  rows.mutable_replay()->set_window_rows(config->replay().window_rows());
  return ToYaml(rows);
}

std::string StoredRowSettings(const std::filesystem::path& folder) {
  return RowSettings(LoadConfig({}, RunDirectory(folder).config(), {}));
}

// By K, the latest first.
std::map<int, std::filesystem::path, std::greater<>> ListFolders(const RunDirectory& directory) {
  std::map<int, std::filesystem::path, std::greater<>> folders;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(directory.replay(), error), end; entry != end;
       entry.increment(error)) {
    int number = 0;
    if (absl::SimpleAtoi(entry->path().filename().string(), &number)) folders[number] = entry->path();
  }
  return folders;
}

}  // namespace

absl::StatusOr<std::filesystem::path> ChooseReplayFolder(const RunDirectory& directory, const v1::RunConfig& config,
                                                         bool resume) {
  const auto folders = ListFolders(directory);
  for (const auto& [number, folder] : folders) {
    if (resume && StoredRowSettings(folder) == RowSettings(config)) return folder;
  }
  const std::filesystem::path folder =
      directory.replay() / absl::StrCat(folders.empty() ? 1 : folders.begin()->first + int64_t{1});
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  ABSL_RETURN_IF_ERROR(absl::ErrnoToStatus(error.value(), "cannot make the folder " + folder.string()));
  ABSL_RETURN_IF_ERROR(WriteFileAtomically(RunDirectory(folder).config(), {ToYaml(config)}));
  return folder;
}

void RemoveStaleReplayFolders(const RunDirectory& directory) {
  std::string wanted = StoredRowSettings(directory.path());
  std::error_code ignored;
  for (const auto& [number, folder] : ListFolders(directory)) {
    const std::string settings = StoredRowSettings(folder);
    if (settings.empty()) continue;  // It is not one of ours.
    if (settings == wanted) {
      wanted.clear();
    } else {
      std::filesystem::remove_all(folder, ignored);
    }
  }
  std::filesystem::remove(directory.replay(), ignored);  // Only if it is empty.
}

}  // namespace reprise
