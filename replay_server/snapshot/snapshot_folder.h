#ifndef REPLAY_SERVER_SNAPSHOT_SNAPSHOT_FOLDER_H_
#define REPLAY_SERVER_SNAPSHOT_SNAPSHOT_FOLDER_H_

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <functional>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "replay_server/sync/mutex.h"
#include "replay_server/table/table_set.h"
#include "reprise/v1/replay.pb.h"

namespace reprise::replay {

// Keeps a shard's two newest snapshots in a folder, and takes them on a thread of its own. Thread-safe.
class SnapshotFolder {
 public:
  using Done = std::function<void(const absl::StatusOr<v1::SnapshotResponse>&)>;

  // Creates and locks the folder, and restores its newest snapshot into `tables`, which must be empty and outlive it.
  static absl::StatusOr<std::unique_ptr<SnapshotFolder>> Open(const std::filesystem::path& folder,
                                                              absl::Duration period, TableSet& tables);
  // Waits for the snapshots that were asked for.
  ~SnapshotFolder();

  // Calls `done`, on the folder's thread, with a snapshot that starts after this call. Requests that wait share one.
  void Request(Done done);
  // Returns once the newest snapshot has every change.
  absl::Status SaveChanges();

 private:
  SnapshotFolder(std::filesystem::path folder, int descriptor, const TableSet& tables)
      : folder_(std::move(folder)), descriptor_(descriptor), tables_(tables) {}

  absl::Status Restore(TableSet& tables);
  void Serve(absl::Duration period);
  absl::StatusOr<v1::SnapshotResponse> Save() ABSL_EXCLUSIVE_LOCKS_REQUIRED(saving_);
  std::filesystem::path PathOf(int64_t number) const;

  const std::filesystem::path folder_;
  const int descriptor_;  // Holds the lock on the folder.
  const TableSet& tables_;

  Mutex saving_;
  std::deque<int64_t> numbers_ ABSL_GUARDED_BY(saving_);  // Of the files, oldest first.
  int64_t saved_changes_ ABSL_GUARDED_BY(saving_) = 0;

  Mutex mutex_;
  std::condition_variable changed_;
  std::vector<Done> requests_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_SNAPSHOT_SNAPSHOT_FOLDER_H_
