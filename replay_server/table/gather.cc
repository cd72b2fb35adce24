#include "replay_server/table/gather.h"

#include <algorithm>
#include <cstring>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "replay_server/format/bytes.h"

namespace reprise::replay {
namespace {

absl::Cord GatherPlain(const TableFormat& format, absl::Span<Run* const> windows) {
  const int64_t items = std::ssize(windows);
  const int64_t total_rows = items * format.window_rows;
  Buffer buffer;
  char* const row_columns = buffer.Extend(items * format.PlainItemBytes());
  char* const item_columns = row_columns + total_rows * format.plain.bytes;
  for (int64_t item = 0; item < items; ++item) {
    ForEachRun(format, windows[item], [&](Run& run, int64_t rows_to_here) {
      const char* const data = run.RowData(format);
      const int64_t rows = std::min<int64_t>(run.rows, rows_to_here);
      const int64_t first_row = item * format.window_rows + rows_to_here - rows;
      for (const ColumnGroup::Column& column : format.plain.columns) {
        std::memcpy(row_columns + total_rows * column.offset + first_row * column.bytes,
                    data + run.rows * column.offset + (run.rows - rows) * column.bytes, rows * column.bytes);
      }
    });
    const char* const values = windows[item]->item_data();
    for (const ColumnGroup::Column& column : format.item.columns) {
      std::memcpy(item_columns + items * column.offset + item * column.bytes, values + column.offset, column.bytes);
    }
  }
  return std::move(buffer).ToCord();
}

absl::Status GatherCompressed(const TableFormat& format, absl::Span<Run* const> windows, v1::SampledBatch& batch) {
  constexpr int64_t kListedBytes = 10;  // At most, for a block's entries in run_rows and compressed_sizes.
  std::vector<std::string_view> blocks;
  int64_t bytes = 0;
  for (Run* const window : windows) {
    ForEachRun(format, window, [&](Run& run, int64_t) {
      if (run.rows > 0) batch.add_run_rows(run.rows);
      ForEachCompressedColumn(format, run, [&](std::string_view block) {
        blocks.push_back(block);
        batch.add_compressed_sizes(block.size());
        bytes += std::ssize(block);
      });
    });
    if (std::ssize(windows) * format.PlainItemBytes() + bytes + std::ssize(blocks) * kListedBytes > kMaxBatchBytes) {
      return absl::ResourceExhaustedError(absl::StrCat("a batch of ", windows.size(), " items is more than ",
                                                       kMaxBatchBytes,
                                                       " bytes after compression: use a smaller batch"));
    }
  }
  Buffer buffer;
  char* out = buffer.Extend(bytes);
  for (const std::string_view block : blocks) out += block.copy(out, block.size());
  batch.set_compressed(std::move(buffer).ToCord());
  return absl::OkStatus();
}

}  // namespace

absl::Status Gather(const TableFormat& format, absl::Span<Run* const> windows, v1::SampledBatch& batch) {
  // Random items miss the cache. Asking for them all first lets the misses overlap.
  for (const Run* window : windows) __builtin_prefetch(window);
  for (const Run* window : windows) __builtin_prefetch(window->previous);
  batch.set_plain(GatherPlain(format, windows));
  return format.compressed.columns.empty() ? absl::OkStatus() : GatherCompressed(format, windows, batch);
}

}  // namespace reprise::replay
