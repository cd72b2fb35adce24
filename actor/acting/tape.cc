#include "actor/acting/tape.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "common/base/status.h"
#include "common/spec/spec.h"

namespace reprise {
namespace {

// With a constant size, the commonest cells are copied without a call.
template <int64_t kBytes = 0>
void Scatter(const std::byte* from, int64_t bytes, int64_t count, std::byte* to, int64_t stride) {
  for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * stride, from + i * bytes, kBytes > 0 ? kBytes : bytes);
}

}  // namespace

Tape::Tape(replay::Writer& writer, const TapeLayout& layout, WindowShape shape, int streams, int64_t state_width)
    : writer_(writer),
      shape_(shape),
      slots_(layout.slots),
      stream_state_size_(layout.slots * state_width),
      states_(shape.rows / shape.period + 1, std::vector<float>(streams * stream_state_size_)),
      acts_(int64_t{streams} * shape.rows) {
  for (int stream = 0; stream < streams; ++stream) streams_.push_back(writer.OpenStream());
  for (const v1::TensorSpec& column : layout.columns) {
    const int64_t bytes = TensorBytes(column);
    columns_.push_back({.row_bytes = bytes, .bytes = std::vector<std::byte>(bytes * streams * shape.period)});
  }
  run_.resize(columns_.size());
  // These are fewer than a window, so they complete no item and cannot fail.
  while (rows_ < shape.history + shape.burn_in) AddBlankRow().IgnoreError();
}

std::byte* Tape::Cell(int column, int stream, int row) {
  return &columns_[column].bytes[(int64_t{stream} * shape_.period + row) * columns_[column].row_bytes];
}

void Tape::Put(int column, const void* values) {
  const int64_t bytes = columns_[column].row_bytes;
  const auto scatter = bytes == 1 ? Scatter<1> : (bytes == 4 ? Scatter<4> : Scatter<>);
  scatter(static_cast<const std::byte*>(values), bytes, std::ssize(streams_), Cell(column, 0, staged_),
          bytes * shape_.period);
}

absl::Status Tape::Reward(const float* rewards) {
  if (!std::exchange(has_open_row_, false)) return absl::OkStatus();
  Put(kRewardColumn, rewards);
  return CompleteRow();
}

float* Tape::StateOf(int64_t item) { return states_[item % states_.size()].data(); }

float* Tape::StateToFill() {
  const int64_t row = rows_ - shape_.history;
  return stream_state_size_ > 0 && row % shape_.period == 0 ? StateOf(row / shape_.period) : nullptr;
}

void Tape::Write(absl::Span<const void* const> columns) {
  for (int column = 0; column < columns_.size(); ++column) {
    if (column != kRewardColumn) Put(column, columns[column]);
  }
  has_open_row_ = true;
}

void Tape::NoteActions(int stream) {
  const std::byte* present = Cell(kPresentColumn, stream, 0);
  const std::byte* standing = Cell(kStandingColumn, stream, 0);
  uint8_t* ring = &acts_[int64_t{stream} * shape_.rows];
  for (int64_t row = 0, place = (rows_ - staged_) % shape_.rows; row < staged_; ++row) {
    bool acts = false;
    for (int64_t slot = row * slots_; slot < (row + 1) * slots_; ++slot) {
      acts |= present[slot] != std::byte{0} && standing[slot] == std::byte{v1::STANDING_RUNNING};
    }
    ring[place] = acts;
    if (++place == shape_.rows) place = 0;
  }
}

bool Tape::HasTransition(int stream) const {
  for (int64_t row = rows_ - shape_.tail - shape_.loss_rows(); row < rows_ - shape_.tail; ++row) {
    if (acts_[int64_t{stream} * shape_.rows + row % shape_.rows]) return true;
  }
  return false;
}

absl::Status Tape::AddBlankRow() {
  for (int column = 0; column < columns_.size(); ++column) {
    for (int stream = 0; stream < streams_.size(); ++stream) {
      std::memset(Cell(column, stream, staged_), 0, columns_[column].row_bytes);
    }
  }
  return CompleteRow();
}

absl::Status Tape::CompleteRow() {
  ++rows_;
  ++staged_;
  // Runs end where windows do, and at that spacing before the first.
  if ((rows_ - shape_.rows) % shape_.period != 0) return absl::OkStatus();
  const bool ends_item = rows_ >= shape_.rows;
  for (int stream = 0; stream < streams_.size(); ++stream) {
    for (int column = 0; column < columns_.size(); ++column) run_[column] = Cell(column, stream, 0);
    writer_.Append(streams_[stream], staged_, run_);
    NoteActions(stream);
    if (!ends_item || !HasTransition(stream)) continue;
    const void* state = StateOf(next_item_) + stream * stream_state_size_;
    ABSL_RETURN_IF_ERROR(writer_.AddItem(streams_[stream], {&state, stream_state_size_ > 0 ? 1U : 0U}));
    ++item_count_;
  }
  next_item_ += ends_item ? 1 : 0;
  staged_ = 0;
  return absl::OkStatus();
}

void Tape::Truncate() {
  for (int stream = 0; has_open_row_ && stream < streams_.size(); ++stream) {
    std::byte* standings = Cell(kStandingColumn, stream, staged_);
    std::replace(standings, standings + slots_, std::byte{v1::STANDING_RUNNING}, std::byte{v1::STANDING_TRUNCATED});
  }
}

absl::Status Tape::Close() {
  Truncate();
  if (std::exchange(has_open_row_, false)) {
    for (int stream = 0; stream < streams_.size(); ++stream) {
      std::memset(Cell(kRewardColumn, stream, staged_), 0, columns_[kRewardColumn].row_bytes);
    }
    ABSL_RETURN_IF_ERROR(CompleteRow());
  }
  const int64_t transitions = rows_ - shape_.history - shape_.burn_in - 1;
  const auto covered = [&] { return next_item_ == 0 ? 0 : (next_item_ - 1) * shape_.period + shape_.loss_rows(); };
  while (covered() < transitions) ABSL_RETURN_IF_ERROR(AddBlankRow());
  for (const int stream : streams_) writer_.CloseStream(stream);
  streams_.clear();
  return absl::OkStatus();
}

int64_t Tape::TakeItemCount() { return std::exchange(item_count_, 0); }

}  // namespace reprise
