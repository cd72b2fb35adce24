#ifndef REPLAY_SERVER_TABLE_WRITERS_H_
#define REPLAY_SERVER_TABLE_WRITERS_H_

#include <cstdint>
#include <deque>
#include <map>
#include <unordered_map>

#include "absl/time/time.h"
#include "replay_server/table/run.h"

namespace reprise::replay {

struct OpenStream {
  Run* window = nullptr;  // Its last, which is held.
  int64_t rows = 0;       // So far. Another table's items can start a stream with less than this table's window.
};

// What a table remembers of one writer, so that it can resume and no block is stored twice.
struct WriterState {
  uint64_t stored_blocks = 0;
  // GCC cannot compile Abseil's maps under -fsanitize=undefined.
  std::unordered_map<uint64_t, OpenStream> streams;
  // Past the key of its newest item.
  uint64_t end_key = 0;
  // More than one when it resumed before its broken call was noticed.
  int calls = 0;
  absl::Time left_at;
};

// A table's writers: those that are connected, and a bounded number that left. Not thread-safe.
class Writers {
 public:
  static constexpr size_t kMaxAbsent = 1024;
  static constexpr absl::Duration kMaxAbsence = absl::Minutes(1);

  explicit Writers(RunStore& runs) : runs_(runs) {}
  ~Writers();

  // Never 0, and never given twice in this process, so a writer has one number on all its tables.
  static uint64_t NewNumber();
  bool Remembers(uint64_t writer) const { return states_.contains(writer); }
  void Join(uint64_t writer);
  void Leave(uint64_t writer);
  // Of a writer that has joined.
  WriterState& Get(uint64_t writer) { return states_.at(writer); }

  // Forgets those that left too long ago, or past kMaxAbsent.
  void ForgetExpired();
  // Forgets the one that left first, if it has no item at or after `key`, and says whether it did.
  bool ForgetOneBefore(uint64_t key);

  int64_t count() const { return std::ssize(states_); }
  int64_t CountStreams() const;

 private:
  void ForgetFirstAbsent();

  RunStore& runs_;
  std::map<uint64_t, WriterState> states_;
  std::deque<uint64_t> absent_;  // In order of leaving.
};

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_TABLE_WRITERS_H_
