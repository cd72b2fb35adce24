#ifndef REPLAY_SERVER_CLIENT_BLOCK_BUILDER_H_
#define REPLAY_SERVER_CLIENT_BLOCK_BUILDER_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "replay_server/client/stream_window.h"
#include "replay_server/format/bytes.h"
#include "replay_server/format/table_format.h"
#include "reprise/v1/replay.pb.h"

namespace reprise::replay {

// Collects items into an InsertBlock. Not thread-safe.
class BlockBuilder {
 public:
  // For a writer's tables. `formats` must outlive it.
  explicit BlockBuilder(absl::Span<const TableFormat> formats);

  // The item's run is the latest `rows` rows of `window`.
  void AddItem(int table, uint64_t stream, const StreamWindow& window, int64_t rows,
               absl::Span<const void* const> item_columns, std::optional<double> priority);
  void CloseStream(uint64_t stream) { block_.add_closed_streams(stream); }

  // Items and closed streams.
  int64_t entries() const { return block_.streams_size() + block_.closed_streams_size(); }
  int64_t bytes() const { return plain_bytes_ + compressed_.size(); }
  // Of the compressed columns.
  int64_t unpacked_bytes() const { return unpacked_bytes_; }

  // Leaves the builder empty.
  v1::InsertBlock Finish(uint64_t sequence);

 private:
  const absl::Span<const TableFormat> formats_;
  std::vector<size_t> first_item_column_;  // In plain_, for each table.
  v1::InsertBlock block_;
  std::vector<Buffer> plain_;  // The plain row columns, then each table's item columns.
  int64_t plain_bytes_ = 0;
  int64_t unpacked_bytes_ = 0;
  Buffer compressed_;
  Buffer unwrapped_;
};

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_CLIENT_BLOCK_BUILDER_H_
