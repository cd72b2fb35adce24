#ifndef REPLAY_SERVER_TABLE_JOINED_WRITER_H_
#define REPLAY_SERVER_TABLE_JOINED_WRITER_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "replay_server/table/block.h"
#include "replay_server/table/table_set.h"
#include "reprise/v1/replay.pb.h"

namespace reprise::replay {

// A writer's place in each of its tables, and the block that it is storing. Not thread-safe.
class JoinedWriter {
 public:
  // It resumes only if all its tables remember it. One that succeeds needs its Leave.
  static absl::StatusOr<JoinedWriter> Join(TableSet& tables, const v1::OpenWriter& open);
  void Leave(const Table::Waiter& waiter);

  const v1::InsertResponse& acknowledgement() const { return acknowledgement_; }

  // Takes the next block, unless any of the tables would refuse it.
  absl::Status Accept(const v1::InsertBlock& message);
  bool has_block() const { return !blocks_.empty(); }
  // Stores the block in each table that admits it. Once all have, the block is gone and the acknowledgement covers it.
  absl::Status Store(const Table::Waiter& waiter);

 private:
  std::vector<Table*> tables_;
  std::vector<TableFormat> formats_;
  std::vector<Block> blocks_;
  v1::InsertResponse acknowledgement_;
};

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_TABLE_JOINED_WRITER_H_
