#include "replay_server/table/joined_writer.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "common/base/status.h"

namespace reprise::replay {

absl::StatusOr<JoinedWriter> JoinedWriter::Join(TableSet& tables, const v1::OpenWriter& open) {
  std::vector<v1::TableSpec> specs = {open.table()};
  specs.insert(specs.end(), open.more_tables().begin(), open.more_tables().end());
  ABSL_ASSIGN_OR_RETURN(const std::vector<Table*> found, tables.FindForWriter(specs));

  JoinedWriter writer;
  v1::InsertResponse& joined = writer.acknowledgement_;
  ABSL_ASSIGN_OR_RETURN(joined, found[0]->JoinWriter(open));
  writer.tables_.push_back(found[0]);
  const bool resumed = joined.boot() == open.boot() && joined.writer() == open.writer();
  for (size_t i = 1; i < found.size(); ++i) {
    const std::optional<uint64_t> stored_blocks = found[i]->JoinAlong(joined.writer(), resumed);
    if (!stored_blocks) {
      writer.Leave(nullptr);
      v1::OpenWriter afresh = open;
      afresh.clear_writer();
      return Join(tables, afresh);
    }
    writer.tables_.push_back(found[i]);
    joined.set_stored_blocks(std::min(joined.stored_blocks(), *stored_blocks));
  }
  for (const Table* table : found) writer.formats_.push_back(table->format());
  return writer;
}

void JoinedWriter::Leave(const Table::Waiter& waiter) {
  for (Table* table : tables_) table->LeaveWriter(acknowledgement_.writer(), waiter);
}

absl::Status JoinedWriter::Accept(const v1::InsertBlock& message) {
  ABSL_ASSIGN_OR_RETURN(std::vector<Block> blocks, Block::Parse(formats_, message));
  // The first table checks as it stores, before any other has stored anything.
  for (size_t i = 1; i < tables_.size(); ++i) {
    ABSL_RETURN_IF_ERROR(tables_[i]->Check(acknowledgement_.writer(), blocks[i]));
  }
  blocks_ = std::move(blocks);
  return absl::OkStatus();
}

absl::Status JoinedWriter::Store(const Table::Waiter& waiter) {
  bool waiting = false;
  uint64_t stored_blocks = std::numeric_limits<uint64_t>::max();
  for (size_t i = 0; i < tables_.size(); ++i) {
    // A table that has stored the block already only acknowledges it.
    ABSL_ASSIGN_OR_RETURN(const auto stored, tables_[i]->Insert(acknowledgement_.writer(), blocks_[i], waiter));
    waiting |= !stored;
    if (stored) stored_blocks = std::min(stored_blocks, stored->stored_blocks());
  }
  if (waiting) return absl::OkStatus();
  blocks_.clear();
  acknowledgement_.set_stored_blocks(stored_blocks);
  return absl::OkStatus();
}

}  // namespace reprise::replay
