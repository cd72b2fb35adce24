// How rows are stored. Each item owns one allocation, its run: the rows that it added to its stream, and its item
// columns. Its window is that run and as many earlier runs of the stream as it takes, so every row is stored once.
//
// Where a writer has several tables, each table has its own chain of runs, and they point to the same rows. A run
// that was sent for another table's item has no item columns.
#ifndef REPLAY_SERVER_TABLE_RUN_H_
#define REPLAY_SERVER_TABLE_RUN_H_

#include <atomic>
#include <cstdint>
#include <cstring>
#include <deque>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "replay_server/format/table_format.h"

namespace reprise::replay {

// Row data is each plain column as [rows, ...] and then, if there are rows, for each compressed column a uint32 size
// and an LZ4 block. It follows this header, or lies in a run.
struct SharedRows {
  char* data() { return reinterpret_cast<char*>(this + 1); }

  std::atomic<int32_t> owners = 1;
  uint64_t saved_as = 0;  // Only the snapshot's writer uses it.
};

struct DisownRows {
  void operator()(SharedRows* rows) const {
    if (rows->owners.fetch_sub(1) == 1) ::operator delete(rows);
  }
};
using OwnedRows = std::unique_ptr<SharedRows, DisownRows>;

inline OwnedRows AllocateRows(int64_t bytes) {
  return OwnedRows(new (::operator new(sizeof(SharedRows) + bytes)) SharedRows);
}

// Followed in memory by a SharedRows* if it is shared, the item columns if it has them, and its row data if not shared.
struct Run {
  SharedRows*& shared_rows() { return *reinterpret_cast<SharedRows**>(this + 1); }
  char* item_data() { return reinterpret_cast<char*>(this + 1) + (shared ? sizeof(void*) : 0); }
  int64_t ItemBytes(const TableFormat& format) const { return has_item ? format.item.bytes : 0; }
  char* RowData(const TableFormat& format) { return shared ? shared_rows()->data() : item_data() + ItemBytes(format); }

  // It may dangle: follow it only inside a window that is held. Null at the start of a stream.
  Run* previous = nullptr;
  int32_t holders = 0;
  int32_t rows : 26 = 0;
  bool has_item : 1 = false;
  bool shared : 1 = false;
  // Whether a later run's window reaches into it.
  bool continued : 1 = false;
  // Whether it outlasts its holders while a snapshot is taken.
  bool retained : 1 = false;
};
static_assert(sizeof(Run) == 16 && kMaxWindowRows < 1 << 25);

struct FreeRun {
  void operator()(Run* run) const {
    if (run->shared) DisownRows()(run->shared_rows());
    ::operator delete(run);
  }
};
using OwnedRun = std::unique_ptr<Run, FreeRun>;

// With room for `row_bytes` of its own, or else as one more owner of `shared`.
inline OwnedRun AllocateRun(const TableFormat& format, int32_t rows, bool has_item, int64_t row_bytes,
                            SharedRows* shared) {
  const Run header{.rows = rows, .has_item = has_item, .shared = shared != nullptr};
  const int64_t bytes = header.ItemBytes(format) + (header.shared ? int64_t{sizeof(void*)} : row_bytes);
  Run* const run = new (::operator new(sizeof(Run) + bytes)) Run(header);
  if (shared != nullptr) {
    ++shared->owners;
    run->shared_rows() = shared;
  }
  return OwnedRun(run);
}

// Calls visit(block) for each LZ4 block of the run, and returns the size of its row data.
template <typename Visit>
int64_t ForEachCompressedColumn(const TableFormat& format, Run& run, const Visit& visit) {
  int64_t offset = run.rows * format.plain.bytes;
  for (size_t column = 0; run.rows > 0 && column < format.compressed.columns.size(); ++column) {
    const char* const next = run.RowData(format) + offset;
    uint32_t size = 0;
    std::memcpy(&size, next, sizeof(size));
    visit(std::string_view(next + sizeof(size), size));
    offset += int64_t{sizeof(size)} + size;
  }
  return offset;
}

// Calls visit(run, rows) for each run of the window that ends with `last`, newest first. `rows` of the window are in
// that run or before it. `visit` may free the run.
template <typename Visit>
void ForEachRun(const TableFormat& format, Run* last, const Visit& visit) {
  for (int64_t rows = format.window_rows; rows > 0 && last != nullptr;) {
    Run* const previous = last->previous;
    const int64_t earlier_rows = rows - last->rows;
    visit(*last, rows);
    last = previous;
    rows = earlier_rows;
  }
}

// Owns runs, and frees each when no held window needs it. Not thread-safe.
class RunStore {
 public:
  explicit RunStore(const TableFormat& format) : format_(format) {}

  // Continues the stream that ends with the held window `previous`, and holds the new run's window once.
  Run* Add(OwnedRun run, Run* previous) {
    run->previous = previous;
    if (previous != nullptr && run->rows < format_.window_rows) previous->continued = true;
    bytes_ += Bytes(*run);
    Hold(run.get());
    return run.release();
  }

  void Hold(Run* window) {
    ForEachRun(format_, window, [](Run& run, int64_t) { ++run.holders; });
  }

  // Null is no window.
  void Release(Run* window) {
    ForEachRun(format_, window, [this](Run& run, int64_t) {
      if (--run.holders > 0) return;
      bytes_ -= Bytes(run);
      if (run.retained && retired_) {
        retired_->emplace_back(&run);
      } else {
        FreeRun()(&run);
      }
    });
  }

  // Between these two calls, a window that is retained stays readable after its release, and is no longer counted.
  void StartRetaining() { retired_.emplace(); }
  std::deque<OwnedRun> StopRetaining() { return *std::exchange(retired_, std::nullopt); }
  void Retain(Run* window) {
    ForEachRun(format_, window, [](Run& run, int64_t) { run.retained = true; });
  }

  // As capacity_bytes counts them.
  int64_t bytes() const { return bytes_; }

 private:
  int64_t Bytes(Run& run) const {
    int64_t bytes = kItemOverheadBytes + run.rows * format_.plain.bytes + run.ItemBytes(format_);
    ForEachCompressedColumn(format_, run, [&](std::string_view block) { bytes += std::ssize(block); });
    return bytes;
  }

  const TableFormat& format_;
  int64_t bytes_ = 0;
  std::optional<std::deque<OwnedRun>> retired_;
};

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_TABLE_RUN_H_
