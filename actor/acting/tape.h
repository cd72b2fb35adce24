#ifndef ACTOR_ACTING_TAPE_H_
#define ACTOR_ACTING_TAPE_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "common/spec/tape_layout.h"
#include "replay_server/client/writer.h"

namespace reprise {

// Writes some streams to replay in step with each other, and cuts them into items.
//
// A stream starts with blank rows, where no agent is present, in place of its first history and burn-in, and ends
// with as many as its last window needs. So all items have one shape and one loss range, and every step is in the
// loss range of at least one. A window where nobody acts in that range is not an item.
//
// For each row, call Reward, fill StateToFill if it is not null, and call Write.
class Tape {
 public:
  // `writer` must outlive the tape. `state_width` is per slot, and 0 for none.
  Tape(replay::Writer& writer, const TapeLayout& layout, WindowShape shape, int streams, int64_t state_width);

  // Completes the row before, if there is one, with the rewards that followed it: [streams, slots].
  absl::Status Reward(const float* rewards);
  bool has_open_row() const { return has_open_row_; }

  // If an item's burn-in starts at the next row: where the recurrent state from before it goes.
  float* StateToFill();

  // Each of the layout's columns as [streams, ...], but for the reward.
  void Write(absl::Span<const void* const> columns);

  // Makes the open row the last of its episode, for the agents that would have gone on.
  void Truncate();

  // Marks the last row as truncated, writes the last items and closes the streams.
  absl::Status Close();

  // Items added since the last call.
  int64_t TakeItemCount();

 private:
  // The rows that have not yet gone to the writer, [streams, period, row_bytes].
  struct Column {
    int64_t row_bytes = 0;
    std::vector<std::byte> bytes;
  };

  std::byte* Cell(int column, int stream, int row);
  void Put(int column, const void* values);
  absl::Status CompleteRow();
  absl::Status AddBlankRow();
  float* StateOf(int64_t item);
  void NoteActions(int stream);
  bool HasTransition(int stream) const;

  replay::Writer& writer_;
  const WindowShape shape_;
  const int slots_;
  const int64_t stream_state_size_;
  std::vector<int> streams_;
  std::vector<Column> columns_;
  std::vector<const void*> run_;
  // For each item that has begun and is not complete, in a ring: [streams, slots, state width].
  std::vector<std::vector<float>> states_;
  // Whether anyone acts at each of the latest rows that went to the writer, in a ring: [streams, window].
  std::vector<uint8_t> acts_;

  // Complete rows, of all time and in `columns_`. The row that Write fills comes next.
  int64_t rows_ = 0;
  int staged_ = 0;
  bool has_open_row_ = false;
  int64_t next_item_ = 0;
  int64_t item_count_ = 0;
};

}  // namespace reprise

#endif  // ACTOR_ACTING_TAPE_H_
