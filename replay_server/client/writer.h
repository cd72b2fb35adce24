#ifndef REPLAY_SERVER_CLIENT_WRITER_H_
#define REPLAY_SERVER_CLIENT_WRITER_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "reprise/v1/replay.pb.h"

namespace reprise::replay {

struct WriterOptions {
  std::vector<std::string> addresses;
  std::string table;
  // How long Connect waits for the shards and their table.
  absl::Duration connect_timeout = absl::Seconds(30);
  // Stream n goes to shard (first_shard + n) % shards.
  int first_shard = 0;
  // A block is sent when it has this many bytes or items, or is this old.
  int64_t block_bytes = 1 << 20;
  int64_t block_items = 4096;
  absl::Duration block_age = absl::Milliseconds(5);
};

// Writes streams of rows, and items over them, to one table on several shards. Not thread-safe.
//
// Append and AddItem only buffer and never wait. Call WaitForRoom between them: that is where the limiter holds a
// writer back, and what keeps its memory bounded.
class Writer {
 public:
  static absl::StatusOr<std::unique_ptr<Writer>> Connect(WriterOptions options);
  // Drops what was not flushed.
  virtual ~Writer() = default;

  virtual int OpenStream() = 0;
  // `columns` has, for each of the table's row columns, `rows` consecutive rows.
  virtual void Append(int stream, int64_t rows, absl::Span<const void* const> columns) = 0;
  // An item over the stream's latest window_rows rows, with one value for each item column. With no priority it gets
  // the table's current maximum.
  virtual absl::Status AddItem(int stream, absl::Span<const void* const> item_columns,
                               std::optional<double> priority = std::nullopt) = 0;
  virtual void CloseStream(int stream) = 0;

  // Sends the blocks that are due, and waits while too much is unacknowledged. Cheap when there is nothing to do.
  // DEADLINE_EXCEEDED loses nothing: call again. Any other error is final.
  virtual absl::Status WaitForRoom(absl::Duration timeout) = 0;
  // The same, but sends everything and waits until it is all stored.
  virtual absl::Status Flush(absl::Duration timeout) = 0;

  // Items lost because their shard restarted before it acknowledged them.
  virtual int64_t dropped_items() const = 0;
};

// A writer to 1 to 16 tables with the same row columns. Their windows and item columns may differ, and each row is
// sent and stored once. Any of the tables' limiters can hold it back. AddItem adds to the first table.
class MultiTableWriter : public Writer {
 public:
  // `options.table` is not used. Each of `tables` has a name, and may have the row_columns, item_columns and
  // window_rows to give to a table that is only declared. A declared window comes first, and the default is 1.
  static absl::StatusOr<std::unique_ptr<MultiTableWriter>> Connect(WriterOptions options,
                                                                   const std::vector<v1::TableSpec>& tables);

  // What the tables really are, in the order given. Rows and items must follow these.
  virtual const std::vector<v1::TableSpec>& tables() const = 0;
  // As AddItem, with the window and item columns of `tables()[table]`.
  virtual absl::Status AddItemTo(int table, int stream, absl::Span<const void* const> item_columns,
                                 std::optional<double> priority = std::nullopt) = 0;
};

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_CLIENT_WRITER_H_
