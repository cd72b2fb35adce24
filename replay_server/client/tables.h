#ifndef REPLAY_SERVER_CLIENT_TABLES_H_
#define REPLAY_SERVER_CLIENT_TABLES_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "reprise/v1/replay.pb.h"

namespace reprise::replay {

// Creates the table on one shard, waiting up to `timeout` for the shard to come up. If the table exists with the same
// columns, window and selector, it keeps its items and takes the new limits.
absl::Status CreateTable(const std::string& address, const v1::TableSpec& table, absl::Duration timeout);

// The table's spec and statistics on one shard, waiting up to `timeout` for the shard and the table.
absl::StatusOr<v1::GetTableResponse> GetTable(const std::string& address, const std::string& table,
                                              absl::Duration timeout);

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_CLIENT_TABLES_H_
