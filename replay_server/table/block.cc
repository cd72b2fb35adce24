#include "replay_server/table/block.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "common/base/status.h"
#include "replay_server/format/bytes.h"

namespace reprise::replay {
namespace {

absl::Status ExpectCount(std::string_view what, uint64_t expected, uint64_t received) {
  if (expected == received) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("expected ", expected, " ", what, " in a block, received ", received));
}

int64_t Sum(absl::Span<const uint32_t> values) { return std::accumulate(values.begin(), values.end(), int64_t{0}); }

// Returns how many items each table gets.
absl::StatusOr<std::vector<int64_t>> CountItems(size_t tables, const v1::InsertBlock& message) {
  const int64_t items = message.streams_size();
  if (items > kMaxBlockItems) {
    return absl::InvalidArgumentError(absl::StrCat("a block has ", items, " items, more than ", kMaxBlockItems));
  }
  ABSL_RETURN_IF_ERROR(ExpectCount("run_rows", items, message.run_rows_size()));
  ABSL_RETURN_IF_ERROR(ExpectCount("item_tables", tables > 1 ? items : 0, message.item_tables_size()));
  std::vector<int64_t> counts(tables, tables > 1 ? 0 : items);
  for (const uint32_t table : message.item_tables()) {
    if (table >= tables) {
      return absl::InvalidArgumentError(absl::StrCat("an item is for table ", table, " of a writer with ", tables));
    }
    ++counts[table];
  }
  return counts;
}

absl::Status CheckSizes(absl::Span<const TableFormat> formats, absl::Span<const int64_t> items,
                        const v1::InsertBlock& message) {
  const TableFormat& format = *std::ranges::max_element(formats, {}, &TableFormat::window_rows);
  int64_t runs_with_rows = 0;
  for (const uint32_t rows : message.run_rows()) {
    if (rows > format.window_rows) {
      return absl::InvalidArgumentError(
          absl::StrCat("a run has ", rows, " rows, more than the window's ", format.window_rows));
    }
    runs_with_rows += static_cast<int64_t>(rows > 0);
  }
  const int64_t rows = Sum(message.run_rows());
  if (rows * format.compressed.bytes > kMaxUnpackedBlockBytes) {
    return absl::InvalidArgumentError(absl::StrCat("a block would unpack to ", rows * format.compressed.bytes,
                                                   " bytes, more than ", kMaxUnpackedBlockBytes));
  }
  int64_t plain_bytes = rows * format.plain.bytes;
  for (size_t table = 0; table < formats.size(); ++table) plain_bytes += items[table] * formats[table].item.bytes;
  ABSL_RETURN_IF_ERROR(ExpectCount("plain bytes", plain_bytes, message.plain().size()));
  ABSL_RETURN_IF_ERROR(ExpectCount("compressed_sizes", runs_with_rows * format.compressed.columns.size(),
                                   message.compressed_sizes_size()));
  return ExpectCount("compressed bytes", Sum(message.compressed_sizes()), message.compressed().size());
}

// For each item, or empty if none has one.
absl::StatusOr<std::vector<std::optional<float>>> SpreadPriorities(const v1::InsertBlock& message) {
  ABSL_RETURN_IF_ERROR(ExpectCount("priorities", message.priority_items_size(), message.priorities_size()));
  std::vector<std::optional<float>> priorities(message.priorities().empty() ? 0 : message.streams_size());
  for (int i = 0; i < message.priorities_size(); ++i) {
    const uint32_t item = message.priority_items(i);
    if (item >= priorities.size()) {
      return absl::InvalidArgumentError(
          absl::StrCat("a priority is for item ", item, " of a block of ", priorities.size()));
    }
    ABSL_RETURN_IF_ERROR(ValidatePriority(message.priorities(i)));
    priorities[item] = message.priorities(i);
  }
  return priorities;
}

// `source` has `total` values of each column. Copies `count` of each, and returns the end of the copy.
char* CopyValues(const ColumnGroup& group, const char* source, int64_t total, int64_t first, int64_t count, char* out) {
  for (const ColumnGroup::Column& column : group.columns) {
    out = std::copy_n(source + total * column.offset + first * column.bytes, count * column.bytes, out);
  }
  return out;
}

// Copies the rows of a block whose sizes are checked, one run after another.
class RowReader {
 public:
  RowReader(const TableFormat& format, const v1::InsertBlock& message)
      : format_(format),
        plain_cord_(message.plain()),
        compressed_cord_(message.compressed()),
        plain_(plain_cord_.Flatten().data()),
        compressed_(compressed_cord_.Flatten().data()),
        next_size_(message.compressed_sizes().data()),
        total_rows_(Sum(message.run_rows())) {}

  const char* item_columns() const { return plain_ + total_rows_ * format_.plain.bytes; }

  // Of the next run's row data.
  int64_t Bytes(int64_t rows) const {
    const absl::Span<const uint32_t> sizes(next_size_, rows > 0 ? format_.compressed.columns.size() : 0);
    return rows * format_.plain.bytes + Sum(sizes) + std::ssize(sizes) * int64_t{sizeof(uint32_t)};
  }

  // Unpacks each LZ4 block once, so that damage fails its writer and not every sampler after it.
  absl::Status Copy(int64_t rows, char* out) {
    if (rows == 0) return absl::OkStatus();
    out = CopyValues(format_.plain, plain_, total_rows_, first_row_, rows, out);
    first_row_ += rows;
    for (const ColumnGroup::Column& column : format_.compressed.columns) {
      const uint32_t size = *next_size_++;
      scratch_.Truncate(0);
      const absl::Status status =
          Decompress({compressed_, size}, rows * column.bytes, scratch_.Extend(rows * column.bytes));
      if (!status.ok()) return absl::InvalidArgumentError(status.message());
      std::memcpy(out, &size, sizeof(size));
      out = std::copy_n(compressed_, size, out + sizeof(size));
      compressed_ += size;
    }
    return absl::OkStatus();
  }

 private:
  const TableFormat& format_;
  absl::Cord plain_cord_;
  absl::Cord compressed_cord_;
  const char* const plain_;
  const char* compressed_;
  const uint32_t* next_size_;
  const int64_t total_rows_;
  int64_t first_row_ = 0;
  Buffer scratch_;
};

}  // namespace

absl::StatusOr<std::vector<Block>> Block::Parse(absl::Span<const TableFormat> formats, const v1::InsertBlock& message) {
  const size_t tables = formats.size();
  ABSL_ASSIGN_OR_RETURN(const std::vector<int64_t> items, CountItems(tables, message));
  ABSL_RETURN_IF_ERROR(CheckSizes(formats, items, message));
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::optional<float>> priorities, SpreadPriorities(message));

  RowReader reader(formats[0], message);
  std::vector<Block> blocks(tables);
  std::vector<const char*> item_columns = {reader.item_columns()};
  for (size_t table = 0; table < tables; ++table) {
    blocks[table].sequence = message.sequence();
    blocks[table].entries.reserve(message.streams_size());
    blocks[table].closed_streams.assign(message.closed_streams().begin(), message.closed_streams().end());
    item_columns.push_back(item_columns.back() + items[table] * formats[table].item.bytes);
  }
  for (int i = 0; i < message.streams_size(); ++i) {
    const size_t table = tables > 1 ? message.item_tables(i) : 0;
    const TableFormat& format = formats[table];
    const auto rows = static_cast<int32_t>(message.run_rows(i));
    const int64_t row_bytes = reader.Bytes(rows);
    const OwnedRows shared = tables > 1 && rows > 0 ? AllocateRows(row_bytes) : nullptr;
    OwnedRun run = AllocateRun(format, rows, /*has_item=*/true, row_bytes, shared.get());
    ABSL_RETURN_IF_ERROR(reader.Copy(rows, run->RowData(format)));
    CopyValues(format.item, item_columns[table], items[table], blocks[table].items++, 1, run->item_data());
    blocks[table].entries.push_back(
        {message.streams(i), std::move(run), priorities.empty() ? std::nullopt : priorities[i]});
    for (size_t other = 0; shared != nullptr && other < tables; ++other) {
      if (other == table) continue;
      blocks[other].entries.push_back(
          {message.streams(i), AllocateRun(formats[other], rows, /*has_item=*/false, 0, shared.get())});
    }
  }
  return blocks;
}

}  // namespace reprise::replay
