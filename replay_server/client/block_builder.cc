#include "replay_server/client/block_builder.h"

#include <string_view>
#include <utility>

namespace reprise::replay {
namespace {

// Copies the parts into one payload, and empties them for the next block.
absl::Cord Join(absl::Span<Buffer> parts, int64_t bytes) {
  Buffer joined;
  char* out = joined.Extend(bytes);
  for (Buffer& part : parts) {
    out += part.view().copy(out, part.size());
    part.Truncate(0);
  }
  return std::move(joined).ToCord();
}

}  // namespace

BlockBuilder::BlockBuilder(absl::Span<const TableFormat> formats)
    : formats_(formats), plain_(formats[0].plain.columns.size()) {
  for (const TableFormat& format : formats) {
    first_item_column_.push_back(plain_.size());
    plain_.resize(plain_.size() + format.item.columns.size());
  }
}

void BlockBuilder::AddItem(int table, uint64_t stream, const StreamWindow& window, int64_t rows,
                           absl::Span<const void* const> item_columns, std::optional<double> priority) {
  const TableFormat& format = formats_[table];
  if (formats_.size() > 1) block_.add_item_tables(table);
  if (priority) {
    block_.add_priority_items(block_.streams_size());
    block_.add_priorities(static_cast<float>(*priority));
  }
  block_.add_streams(stream);
  block_.add_run_rows(rows);

  Buffer* buffer = plain_.data();
  for (const ColumnGroup::Column& column : format.plain.columns) {
    const auto [first, second] = window.LatestPlain(column, rows);
    buffer->Append(first);
    (buffer++)->Append(second);
  }
  buffer = plain_.data() + first_item_column_[table];
  for (const ColumnGroup::Column& column : format.item.columns) {
    (buffer++)->Append(std::string_view(static_cast<const char*>(item_columns[column.index]), column.bytes));
  }
  plain_bytes_ += rows * format.plain.bytes + format.item.bytes;

  if (rows == 0) return;
  unpacked_bytes_ += rows * format.compressed.bytes;
  for (const ColumnGroup::Column& column : format.compressed.columns) {
    auto [raw, wrapped] = window.LatestCompressed(column, rows);
    if (!wrapped.empty()) {
      unwrapped_.Truncate(0);
      unwrapped_.Append(raw);
      unwrapped_.Append(wrapped);
      raw = unwrapped_.view();
    }
    block_.add_compressed_sizes(Compress(raw, compressed_));
  }
}

v1::InsertBlock BlockBuilder::Finish(uint64_t sequence) {
  block_.set_sequence(sequence);
  unpacked_bytes_ = 0;
  block_.set_plain(Join(absl::MakeSpan(plain_), std::exchange(plain_bytes_, 0)));
  block_.set_compressed(Join({&compressed_, 1}, compressed_.size()));
  return std::exchange(block_, {});
}

}  // namespace reprise::replay
