#ifndef REPLAY_SERVER_TABLE_BLOCK_H_
#define REPLAY_SERVER_TABLE_BLOCK_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "replay_server/format/table_format.h"
#include "replay_server/table/run.h"
#include "reprise/v1/replay.pb.h"

namespace reprise::replay {

// One table's part of an InsertBlock, checked and cut into runs, which needs no lock on the table.
struct Block {
  // One for each of the writer's tables. INVALID_ARGUMENT if the message breaks a rule, damaged compressed data
  // included.
  static absl::StatusOr<std::vector<Block>> Parse(absl::Span<const TableFormat> formats,
                                                  const v1::InsertBlock& message);

  // An item, or only rows if the run says so.
  struct Entry {
    uint64_t stream;
    OwnedRun run;
    std::optional<float> priority;
  };

  uint64_t sequence = 0;
  std::vector<Entry> entries;
  int64_t items = 0;
  std::vector<uint64_t> closed_streams;
};

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_TABLE_BLOCK_H_
