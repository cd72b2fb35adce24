#ifndef REPLAY_SERVER_TABLE_TABLE_SET_H_
#define REPLAY_SERVER_TABLE_TABLE_SET_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "replay_server/sync/mutex.h"
#include "replay_server/table/table.h"
#include "reprise/v1/replay.pb.h"

namespace reprise::replay {

// A shard's tables by name. They live as long as the set. Thread-safe.
class TableSet {
 public:
  static constexpr size_t kMaxTables = 1024;

  struct Entry {
    v1::GetTableResponse Describe() const;

    // Null while the table is only declared.
    std::shared_ptr<Table> table;
    v1::TableSpec declared;
  };

  // Or declares it, or reconfigures the table of that name.
  absl::Status Create(const v1::TableSpec& spec);
  // For a restored table, whose name is new.
  absl::Status Add(std::unique_ptr<Table> table);

  absl::StatusOr<v1::GetTableResponse> Describe(const std::string& name) const;
  // In order of name.
  std::vector<Entry> List() const;
  // NOT_FOUND also if it is only declared.
  absl::StatusOr<Table*> Find(const std::string& name) const;
  // A writer's tables. Those that were only declared take its columns, unless any of them is refused.
  absl::StatusOr<std::vector<Table*>> FindForWriter(const std::vector<v1::TableSpec>& specs);

  // Grows with each change that a snapshot would show.
  int64_t Changes() const;

 private:
  absl::StatusOr<const Entry*> FindEntry(const std::string& name) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Put(const std::string& name, Entry entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // Taken before a table's.
  mutable Mutex mutex_;
  std::map<std::string, Entry> entries_ ABSL_GUARDED_BY(mutex_);
  int64_t changes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_TABLE_TABLE_SET_H_
