#ifndef REPLAY_SERVER_CLIENT_STREAM_WINDOW_H_
#define REPLAY_SERVER_CLIENT_STREAM_WINDOW_H_

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/types/span.h"
#include "replay_server/format/table_format.h"

namespace reprise::replay {

// A stream's latest window_rows rows, as a ring for each column.
class StreamWindow {
 public:
  // `format` must outlive it.
  explicit StreamWindow(const TableFormat& format)
      : format_(&format),
        plain_(std::make_unique_for_overwrite<char[]>(format.window_rows * format.plain.bytes)),
        compressed_(std::make_unique_for_overwrite<char[]>(format.window_rows * format.compressed.bytes)) {}

  void Append(int64_t rows, absl::Span<const void* const> columns) {
    const int64_t capacity = format_->window_rows;
    const int64_t kept = std::min(rows, capacity);
    const int64_t before_wrap = std::min(kept, capacity - next_);
    const auto copy = [&](const ColumnGroup& group, char* rings) {
      for (const ColumnGroup::Column& column : group.columns) {
        const char* const source = static_cast<const char*>(columns[column.index]) + (rows - kept) * column.bytes;
        char* const ring = rings + capacity * column.offset;
        std::copy_n(source, before_wrap * column.bytes, ring + next_ * column.bytes);
        std::copy_n(source + before_wrap * column.bytes, (kept - before_wrap) * column.bytes, ring);
      }
    };
    copy(format_->plain, plain_.get());
    copy(format_->compressed, compressed_.get());
    next_ += next_ + kept < capacity ? kept : kept - capacity;
    rows_ += rows;
  }

  // Appended so far.
  int64_t rows() const { return rows_; }

  // The latest `rows` rows of a column, in two pieces. The second is empty unless they wrap.
  using Pieces = std::pair<std::string_view, std::string_view>;
  Pieces LatestPlain(const ColumnGroup::Column& column, int64_t rows) const {
    return Latest(plain_.get(), column, rows);
  }
  Pieces LatestCompressed(const ColumnGroup::Column& column, int64_t rows) const {
    return Latest(compressed_.get(), column, rows);
  }

 private:
  Pieces Latest(const char* rings, const ColumnGroup::Column& column, int64_t rows) const {
    const int64_t capacity = format_->window_rows;
    const char* const ring = rings + capacity * column.offset;
    const int64_t first = next_ >= rows ? next_ - rows : next_ - rows + capacity;
    const int64_t before_wrap = std::min(rows, capacity - first);
    return {std::string_view(ring + first * column.bytes, before_wrap * column.bytes),
            std::string_view(ring, (rows - before_wrap) * column.bytes)};
  }

  const TableFormat* format_;
  std::unique_ptr<char[]> plain_;
  std::unique_ptr<char[]> compressed_;
  int64_t next_ = 0;
  int64_t rows_ = 0;
};

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_CLIENT_STREAM_WINDOW_H_
