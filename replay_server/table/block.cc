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

absl::Status CheckSizes(const TableFormat& format, const v1::InsertBlock& message) {
  const int64_t items = message.streams_size();
  if (items > kMaxBlockItems) {
    return absl::InvalidArgumentError(absl::StrCat("a block has ", items, " items, more than ", kMaxBlockItems));
  }
  ABSL_RETURN_IF_ERROR(ExpectCount("run_rows", items, message.run_rows_size()));
  int64_t runs_with_rows = 0;
  for (const uint32_t rows : message.run_rows()) {
    if (rows > format.window_rows) {
      return absl::InvalidArgumentError(
          absl::StrCat("a run has ", rows, " rows, more than the window's ", format.window_rows));
    }
    runs_with_rows += static_cast<int64_t>(rows > 0);
  }
  ABSL_RETURN_IF_ERROR(ExpectCount(
      "plain bytes", Sum(message.run_rows()) * format.plain.bytes + items * format.item.bytes, message.plain().size()));
  ABSL_RETURN_IF_ERROR(ExpectCount("compressed_sizes", runs_with_rows * format.compressed.columns.size(),
                                   message.compressed_sizes_size()));
  ABSL_RETURN_IF_ERROR(ExpectCount("compressed bytes", Sum(message.compressed_sizes()), message.compressed().size()));
  return ExpectCount("priorities", message.priority_items_size(), message.priorities_size());
}

// `source` has `total` values of each column. Copies `count` of each, and returns the end of the copy.
char* CopyValues(const ColumnGroup& group, const char* source, int64_t total, int64_t first, int64_t count, char* out) {
  for (const ColumnGroup::Column& column : group.columns) {
    out = std::copy_n(source + total * column.offset + first * column.bytes, count * column.bytes, out);
  }
  return out;
}

// Unpacks each LZ4 block once, so that damage fails its writer and not every sampler after it.
absl::Status CheckCompressed(const TableFormat& format, const Run& run, Buffer& scratch) {
  absl::Status status;
  auto column = format.compressed.columns.begin();
  ForEachCompressedColumn(format, run, [&](std::string_view block) {
    const int64_t raw_bytes = run.rows * (column++)->bytes;
    scratch.Truncate(0);
    status.Update(Decompress(block, raw_bytes, scratch.Extend(raw_bytes)));
  });
  return status.ok() ? status : absl::InvalidArgumentError(status.message());
}

absl::Status SetPriorities(const v1::InsertBlock& message, Block& block) {
  for (int i = 0; i < message.priorities_size(); ++i) {
    const uint32_t item = message.priority_items(i);
    if (item >= block.items.size()) {
      return absl::InvalidArgumentError(
          absl::StrCat("a priority is for item ", item, " of a block of ", block.items.size()));
    }
    ABSL_RETURN_IF_ERROR(ValidatePriority(message.priorities(i)));
    block.items[item].priority = message.priorities(i);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Block> Block::Parse(const TableFormat& format, const v1::InsertBlock& message) {
  ABSL_RETURN_IF_ERROR(CheckSizes(format, message));
  absl::Cord plain_cord = message.plain();
  absl::Cord compressed_cord = message.compressed();
  const char* const plain = plain_cord.Flatten().data();
  const char* compressed = compressed_cord.Flatten().data();
  const uint32_t* next_size = message.compressed_sizes().data();
  const int items = message.streams_size();
  const int64_t total_rows = Sum(message.run_rows());

  Block block{.sequence = message.sequence(),
              .closed_streams = {message.closed_streams().begin(), message.closed_streams().end()}};
  block.items.reserve(items);
  Buffer scratch;
  int64_t first_row = 0;
  for (int item = 0; item < items; ++item) {
    const auto rows = static_cast<int32_t>(message.run_rows(item));
    const absl::Span<const uint32_t> sizes(next_size, rows > 0 ? format.compressed.columns.size() : 0);
    OwnedRun run = AllocateRun(rows, PlainRunBytes(format, rows) + Sum(sizes) + std::ssize(sizes) * 4);
    char* out = CopyValues(format.plain, plain, total_rows, first_row, rows, run->data());
    out = CopyValues(format.item, plain + total_rows * format.plain.bytes, items, item, 1, out);
    for (const uint32_t size : sizes) {
      std::memcpy(out, &size, sizeof(size));
      out = std::copy_n(compressed, size, out + sizeof(size));
      compressed += size;
    }
    ABSL_RETURN_IF_ERROR(CheckCompressed(format, *run, scratch));
    block.items.push_back({.stream = message.streams(item), .run = std::move(run)});
    next_size += sizes.size();
    first_row += rows;
  }
  ABSL_RETURN_IF_ERROR(SetPriorities(message, block));
  return block;
}

}  // namespace reprise::replay
