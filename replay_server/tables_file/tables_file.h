#ifndef REPLAY_SERVER_TABLES_FILE_TABLES_FILE_H_
#define REPLAY_SERVER_TABLES_FILE_TABLES_FILE_H_

#include <filesystem>
#include <vector>

#include "absl/status/statusor.h"
#include "reprise/v1/replay.pb.h"

namespace reprise::replay {

// Reads a YAML file of tables, as docs/replay.md describes it. An error starts with the file and the line.
absl::StatusOr<std::vector<v1::TableSpec>> ReadTablesFile(const std::filesystem::path& path);

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_TABLES_FILE_TABLES_FILE_H_
