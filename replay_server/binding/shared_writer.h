#ifndef REPLAY_SERVER_BINDING_SHARED_WRITER_H_
#define REPLAY_SERVER_BINDING_SHARED_WRITER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "replay_server/binding/channel.h"
#include "replay_server/binding/message.h"
#include "replay_server/client/writer.h"

namespace reprise::replay::binding {

// A writer that Python feeds through a ring of slots in the data area. Each column is an array over the slots. A slot
// holds a step, an item or an episode's end, and Python has checked it.
class SharedWriter {
 public:
  // Replies with the tables, and where the arrays lie.
  absl::StatusOr<Message> Open(const Channel& channel, const Json& fields);
  // Takes the slots before number `end` that it has not yet taken, sends them, and waits for room or flushes.
  absl::StatusOr<Message> Write(const Json& fields);

 private:
  // An action that is not negative adds an item to that table.
  static constexpr int32_t kStep = -1;
  static constexpr int32_t kEndEpisode = -2;

  struct Array {
    int64_t offset;
    int64_t slot_bytes;
  };
  struct Table {
    int64_t window_rows;
    int64_t period_rows;  // 0 if its items are only added by hand.
    std::vector<Array> item_columns;
  };
  struct Episode {
    int stream;
    int64_t rows = 0;
  };

  template <typename Element>
  const Element* Elements(const Array& array) const {
    return reinterpret_cast<const Element*>(memory_.get() + array.offset);
  }
  absl::Span<const void* const> Point(const std::vector<Array>& arrays, int64_t slot);
  std::optional<double> Priority(int64_t slot) const;
  // Takes one or more slots from `first` on, before `end`. Returns how many.
  absl::StatusOr<int64_t> Take(int64_t first, int64_t end);
  absl::StatusOr<int64_t> TakeSteps(int64_t first, int64_t end);

  std::unique_ptr<MultiTableWriter> writer_;
  std::vector<Table> tables_;
  std::unordered_map<int64_t, Episode> episodes_;  // By Python's number for the stream.

  std::shared_ptr<std::byte> memory_;
  int64_t slots_ = 0;
  int64_t taken_ = 0;
  Array actions_{};     // int32.
  Array streams_{};     // int64.
  Array priorities_{};  // float32, and negative for none.
  std::vector<Array> row_columns_;
  std::vector<const void*> pointers_;
};

}  // namespace reprise::replay::binding

#endif  // REPLAY_SERVER_BINDING_SHARED_WRITER_H_
