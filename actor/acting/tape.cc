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

Tape::Tape(replay::Writer& writer, const v1::EnvironmentSpec& spec, WindowShape shape, int copies, int64_t state_width)
    : writer_(writer),
      shape_(shape),
      copy_state_size_(spec.agent_count() * state_width),
      states_(shape.rows / shape.period + 1, std::vector<float>(copies * copy_state_size_)) {
  for (int copy = 0; copy < copies; ++copy) streams_.push_back(writer.OpenStream());
  for (const v1::TensorSpec& column : TapeColumns(spec)) {
    const int64_t bytes = TensorBytes(column);
    columns_.push_back({.row_bytes = bytes, .bytes = std::vector<std::byte>(bytes * copies * shape.period)});
  }
  run_.resize(columns_.size());
  // These are fewer than a window, so they complete no item and cannot fail.
  while (rows_ < shape.history + shape.burn_in) AddBlankRow().IgnoreError();
}

std::byte* Tape::Cell(int column, int copy, int row) {
  return &columns_[column].bytes[(int64_t{copy} * shape_.period + row) * columns_[column].row_bytes];
}

void Tape::Put(int column, const void* values) {
  const int64_t bytes = columns_[column].row_bytes;
  const auto scatter = bytes == 1 ? Scatter<1> : (bytes == 4 ? Scatter<4> : Scatter<>);
  scatter(static_cast<const std::byte*>(values), bytes, std::ssize(streams_), Cell(column, 0, staged_),
          bytes * shape_.period);
}

absl::Status Tape::Reward(absl::Span<const float> rewards) {
  if (!std::exchange(has_open_row_, false)) return absl::OkStatus();
  Put(kRewardColumn, rewards.data());
  return CompleteRow();
}

float* Tape::StateOf(int64_t item) { return states_[item % states_.size()].data(); }

float* Tape::StateToFill() {
  const int64_t row = rows_ - shape_.history;
  return copy_state_size_ > 0 && row % shape_.period == 0 ? StateOf(row / shape_.period) : nullptr;
}

void Tape::Write(const Timestep& step, absl::Span<const uint8_t> first, absl::Span<const int32_t> previous_actions,
                 absl::Span<const int32_t> actions) {
  Put(kLegalColumn, step.legal.data());
  Put(kPresentColumn, step.present.data());
  Put(kFirstColumn, first.data());
  Put(kStandingColumn, step.standing.data());
  Put(kPreviousActionColumn, previous_actions.data());
  Put(kActionColumn, actions.data());
  for (int key = 0; key < step.observations.size(); ++key) Put(kObservationColumn + key, step.observations[key].data());
  has_open_row_ = true;
}

absl::Status Tape::AddBlankRow() {
  for (int column = 0; column < columns_.size(); ++column) {
    for (int copy = 0; copy < streams_.size(); ++copy) {
      std::memset(Cell(column, copy, staged_), 0, columns_[column].row_bytes);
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
  for (int copy = 0; copy < streams_.size(); ++copy) {
    for (int column = 0; column < columns_.size(); ++column) run_[column] = Cell(column, copy, 0);
    writer_.Append(streams_[copy], staged_, run_);
    if (!ends_item) continue;
    const void* state = StateOf(next_item_) + copy * copy_state_size_;
    ABSL_RETURN_IF_ERROR(writer_.AddItem(streams_[copy], {&state, copy_state_size_ > 0 ? 1U : 0U}));
    ++item_count_;
  }
  next_item_ += ends_item ? 1 : 0;
  staged_ = 0;
  return absl::OkStatus();
}

absl::Status Tape::Close() {
  if (std::exchange(has_open_row_, false)) {
    for (int copy = 0; copy < streams_.size(); ++copy) {
      std::byte* standings = Cell(kStandingColumn, copy, staged_);
      std::replace(standings, standings + columns_[kStandingColumn].row_bytes, std::byte{v1::STANDING_RUNNING},
                   std::byte{v1::STANDING_TRUNCATED});
      std::memset(Cell(kRewardColumn, copy, staged_), 0, columns_[kRewardColumn].row_bytes);
    }
    const int64_t transitions = rows_ - shape_.history - shape_.burn_in;
    const auto covered = [&] { return next_item_ == 0 ? 0 : (next_item_ - 1) * shape_.period + shape_.loss_rows(); };
    ABSL_RETURN_IF_ERROR(CompleteRow());
    while (covered() < transitions) ABSL_RETURN_IF_ERROR(AddBlankRow());
  }
  for (const int stream : streams_) writer_.CloseStream(stream);
  streams_.clear();
  return absl::OkStatus();
}

int64_t Tape::TakeItemCount() { return std::exchange(item_count_, 0); }

}  // namespace reprise
