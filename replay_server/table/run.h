// How rows are stored. Each item owns one allocation, its run: the rows that it added to its stream, and its item
// columns. Its window is that run and as many earlier runs of the stream as it takes, so every row is stored once.
#ifndef REPLAY_SERVER_TABLE_RUN_H_
#define REPLAY_SERVER_TABLE_RUN_H_

#include <cstdint>
#include <cstring>
#include <memory>
#include <string_view>

#include "replay_server/format/table_format.h"

namespace reprise::replay {

// Followed in memory by: each plain column as [rows, ...], the item columns, and if rows > 0, for each compressed
// column a uint32 size and an LZ4 block.
struct Run {
  char* data() { return reinterpret_cast<char*>(this + 1); }
  const char* data() const { return reinterpret_cast<const char*>(this + 1); }

  // It may dangle: follow it only inside a window that is held.
  Run* previous = nullptr;
  int32_t holders = 0;
  int32_t rows = 0;
};

struct FreeRun {
  void operator()(Run* run) const { ::operator delete(run); }
};
using OwnedRun = std::unique_ptr<Run, FreeRun>;

inline OwnedRun AllocateRun(int32_t rows, int64_t data_bytes) {
  return OwnedRun(new (::operator new(sizeof(Run) + data_bytes)) Run{.rows = rows});
}

// Where a run's compressed columns start in its data.
inline int64_t PlainRunBytes(const TableFormat& format, int64_t rows) {
  return rows * format.plain.bytes + format.item.bytes;
}

// Calls visit(block) for each LZ4 block of the run.
template <typename Visit>
void ForEachCompressedColumn(const TableFormat& format, const Run& run, const Visit& visit) {
  const char* next = run.data() + PlainRunBytes(format, run.rows);
  for (size_t column = 0; run.rows > 0 && column < format.compressed.columns.size(); ++column) {
    uint32_t size = 0;
    std::memcpy(&size, next, sizeof(size));
    visit(std::string_view(next + sizeof(size), size));
    next += sizeof(size) + size;
  }
}

// Calls visit(run, rows) for each run of the window that ends with `last`, newest first. `rows` of the window are in
// that run or before it. `visit` may free the run.
template <typename Visit>
void ForEachRun(const TableFormat& format, Run* last, const Visit& visit) {
  for (int64_t rows = format.window_rows; rows > 0;) {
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
    bytes_ += Bytes(*run);
    Hold(run.get());
    return run.release();
  }

  void Hold(Run* window) {
    ForEachRun(format_, window, [](Run& run, int64_t) { ++run.holders; });
  }

  void Release(Run* window) {
    ForEachRun(format_, window, [this](Run& run, int64_t) {
      if (--run.holders > 0) return;
      bytes_ -= Bytes(run);
      FreeRun()(&run);
    });
  }

  // As capacity_bytes counts them.
  int64_t bytes() const { return bytes_; }

 private:
  int64_t Bytes(const Run& run) const {
    int64_t bytes = kItemOverheadBytes + PlainRunBytes(format_, run.rows);
    ForEachCompressedColumn(format_, run, [&](std::string_view block) { bytes += std::ssize(block); });
    return bytes;
  }

  const TableFormat& format_;
  int64_t bytes_ = 0;
};

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_TABLE_RUN_H_
