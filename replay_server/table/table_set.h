#ifndef REPLAY_SERVER_TABLE_TABLE_SET_H_
#define REPLAY_SERVER_TABLE_TABLE_SET_H_

#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "replay_server/sync/mutex.h"
#include "replay_server/table/table.h"
#include "reprise/v1/replay.pb.h"

namespace reprise::replay {

// A shard's tables by name. They live as long as the set. Thread-safe.
class TableSet {
 public:
  static constexpr size_t kMaxTables = 1024;

  // Or reconfigures the table of that name.
  absl::Status Create(const v1::TableSpec& spec);
  absl::StatusOr<Table*> Find(const std::string& name) const;

 private:
  mutable Mutex mutex_;
  std::map<std::string, std::unique_ptr<Table>> tables_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_TABLE_TABLE_SET_H_
