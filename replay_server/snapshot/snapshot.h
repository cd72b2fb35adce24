// One snapshot file, as docs/snapshot-format.md describes it.
#ifndef REPLAY_SERVER_SNAPSHOT_SNAPSHOT_H_
#define REPLAY_SERVER_SNAPSHOT_SNAPSHOT_H_

#include <cstdint>
#include <filesystem>
#include <istream>

#include "absl/status/statusor.h"
#include "replay_server/table/table_set.h"
#include "reprise/v1/replay.pb.h"

namespace reprise::replay {

// Writes the tables as they are now, atomically, while other calls on them go on. One at a time for a set.
absl::StatusOr<v1::SnapshotResponse> WriteSnapshot(const TableSet& tables, const std::filesystem::path& path);

// Into an empty set, which after an error is of no use. DATA_LOSS if the snapshot is cut or damaged.
absl::Status ReadSnapshot(std::istream& stream, int64_t bytes, TableSet& tables);
// Its errors name the file.
absl::Status ReadSnapshot(const std::filesystem::path& path, TableSet& tables);

// How an item's runs join those before it.
enum class Chain : uint8_t {
  kNone = 0,
  // A later item continues from it. Chains are numbered from 0 in the order that they start.
  kStarts = 1,
  kContinues = 2,
};

// Where a run's row data is.
enum class RowSource : uint8_t {
  kOwn = 0,
  // Shared rows are numbered from 0 in the order that they come, through all tables.
  kNewShared = 1,
  kEarlierShared = 2,
};

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_SNAPSHOT_SNAPSHOT_H_
