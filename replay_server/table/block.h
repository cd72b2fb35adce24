#ifndef REPLAY_SERVER_TABLE_BLOCK_H_
#define REPLAY_SERVER_TABLE_BLOCK_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "replay_server/format/table_format.h"
#include "replay_server/table/run.h"
#include "reprise/v1/replay.pb.h"

namespace reprise::replay {

// An InsertBlock that is checked and cut into runs, which needs no lock on the table.
struct Block {
  // INVALID_ARGUMENT if the message breaks a rule, damaged compressed data included.
  static absl::StatusOr<Block> Parse(const TableFormat& format, const v1::InsertBlock& message);

  struct Item {
    uint64_t stream;
    OwnedRun run;
    std::optional<float> priority;
  };

  uint64_t sequence = 0;
  std::vector<Item> items;
  std::vector<uint64_t> closed_streams;
};

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_TABLE_BLOCK_H_
