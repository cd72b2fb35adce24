// The sizes and rules that follow from a TableSpec, shared by the server and the client.
#ifndef REPLAY_SERVER_FORMAT_TABLE_FORMAT_H_
#define REPLAY_SERVER_FORMAT_TABLE_FORMAT_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "replay_server/format/settings.h"
#include "reprise/v1/replay.pb.h"

namespace reprise::replay {

inline constexpr int kMaxWriterTables = 16;
inline constexpr int64_t kMaxItemBytes = 128 << 20;
inline constexpr int64_t kMaxBlockItems = 1 << 20;
// Of a block's compressed columns.
inline constexpr int64_t kMaxUnpackedBlockBytes = int64_t{4} << 30;
inline constexpr int64_t kMaxBatchItems = 1 << 16;
inline constexpr int64_t kMaxBatchBytes = 480 << 20;
// What capacity_bytes counts for a run beside its data.
inline constexpr int64_t kItemOverheadBytes = 64;

// Some of a table's columns, laid one after another.
struct ColumnGroup {
  struct Column {
    int index;       // Among the spec's row columns, or its item columns.
    int64_t bytes;   // Of one value.
    int64_t offset;  // The sum of `bytes` over the columns before it. With n values a column, it starts at n * offset.
  };

  std::vector<Column> columns;
  int64_t bytes = 0;
};

struct TableFormat {
  // INVALID_ARGUMENT unless the whole spec is valid.
  static absl::StatusOr<TableFormat> Of(const v1::TableSpec& table);

  // What one item adds to a batch's `plain`.
  int64_t PlainItemBytes() const { return window_rows * plain.bytes + item.bytes; }

  int64_t window_rows = 0;
  ColumnGroup plain;
  ColumnGroup compressed;
  ColumnGroup item;
};

// INVALID_ARGUMENT unless the spec is valid, with columns or as a declaration.
absl::Status Validate(const v1::TableSpec& table);

// INVALID_ARGUMENT unless one writer can write to all of these.
absl::Status ValidateWriterTables(const std::vector<v1::TableSpec>& tables);

// INVALID_ARGUMENT if the table could never give such a batch.
absl::Status ValidateBatchItems(const v1::TableSpec& table, int64_t items);

// INVALID_ARGUMENT unless it is a finite float32 that is not negative.
absl::Status ValidatePriority(double priority);
absl::Status Validate(const v1::PriorityUpdate& update);

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_FORMAT_TABLE_FORMAT_H_
