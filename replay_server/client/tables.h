// Single calls to one shard. Each waits up to `timeout` for the shard to come up and to have the table. With a timeout
// of 0 it is tried once, for up to a second.
#ifndef REPLAY_SERVER_CLIENT_TABLES_H_
#define REPLAY_SERVER_CLIENT_TABLES_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "reprise/v1/replay.pb.h"

namespace reprise::replay {

// If the table exists with the same layout, it keeps its items and takes the new limits.
absl::Status CreateTable(const std::string& address, const v1::TableSpec& table, absl::Duration timeout);

// The table's spec and statistics. The spec has no row_columns while the table is only declared.
absl::StatusOr<v1::GetTableResponse> GetTable(const std::string& address, const std::string& table,
                                              absl::Duration timeout);
absl::StatusOr<v1::ListTablesResponse> ListTables(const std::string& address, absl::Duration timeout);

// A batch's keys belong to the shard at `addresses[keys.shard]`.
absl::Status UpdatePriorities(const std::string& address, const v1::UpdatePrioritiesRequest& request,
                              absl::Duration timeout);
// Returns how many items went.
absl::StatusOr<int64_t> DeleteItems(const std::string& address, const v1::DeleteItemsRequest& request,
                                    absl::Duration timeout);

// Returns once the snapshot is on disk. After DEADLINE_EXCEEDED the shard still finishes it.
absl::StatusOr<v1::SnapshotResponse> Snapshot(const std::string& address, absl::Duration timeout);

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_CLIENT_TABLES_H_
