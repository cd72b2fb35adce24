#include <unistd.h>

#include <atomic>
#include <map>
#include <sstream>
#include <utility>
#include <vector>

#include "common/base/status.h"
#include "common/tensor_file/atomic_file.h"
#include "replay_server/snapshot/frames.h"
#include "replay_server/snapshot/snapshot.h"

namespace reprise::replay {
namespace {

// Each snapshot numbers shared rows in a range of its own, so it can tell its marks from older ones.
uint64_t NewRowsRange() {
  constexpr int kBits = 36;
  static std::atomic<uint64_t> snapshots = 0;
  return ++snapshots << kBits;
}

class Encoder {
 public:
  explicit Encoder(int descriptor) : out_(descriptor) {}

  // Returns 0 or an errno. `table` is frozen, or null if it is only declared.
  int PutTable(const TableState& state, Table* table) {
    PutText(state.spec.SerializeAsString());
    if (table == nullptr) return out_.Flush();
    const v1::TableStatistics& totals = state.statistics;
    for (const int64_t count : {totals.items(), totals.inserted_items(), totals.inserted_rows(), totals.sampled_items(),
                                totals.evicted_items(), totals.spent_items(), totals.deleted_items(),
                                state.limiter.missing_items, state.limiter.inserted, state.limiter.sampled}) {
      out_.PutNumber(count);
    }
    std::ostringstream random;
    random << state.random;
    PutText(random.view());

    chains_.clear();
    chain_count_ = 0;
    // The table's lock is held for one frame's worth of items at a time, and never across a write.
    const auto put = [&](const Item& item) {
      PutItem(table->format(), item);
      return !out_.has_frame();
    };
    while (table->ReadFrozen(put)) {
      if (const int error = out_.Flush(); error != 0) return error;
    }
    return out_.Flush();
  }

  FrameWriter& out() { return out_; }

 private:
  void PutText(std::string_view text) {
    out_.PutNumber(static_cast<uint32_t>(text.size()));
    out_.Put(text);
  }

  // A stream's items come in its own order, so the runs of a window that are written already end at a chain's head.
  void PutItem(const TableFormat& format, const Item& item) {
    auto chain = chains_.end();
    new_runs_.clear();
    ForEachRun(format, item.window, [&](Run& run, int64_t) {
      if (chain == chains_.end() && &run != item.window) chain = chains_.find(&run);
      if (chain == chains_.end()) new_runs_.push_back(&run);
    });
    const bool continues = chain != chains_.end();
    const Run* const head = item.window->rows > 0 ? item.window : item.window->previous;

    out_.PutNumber(item.key);
    out_.PutNumber(item.mass);
    out_.PutNumber(item.priority);
    out_.PutNumber(item.times_sampled);
    out_.PutNumber(continues ? Chain::kContinues : head->continued ? Chain::kStarts : Chain::kNone);
    if (continues) {
      out_.PutNumber(chain->second);
      auto node = chains_.extract(chain);
      node.key() = head;
      if (head->continued) chains_.insert(std::move(node));
    } else if (head->continued) {
      chains_.emplace(head, chain_count_++);
    }
    out_.PutNumber(static_cast<uint32_t>(new_runs_.size()));
    for (auto run = new_runs_.rbegin(); run != new_runs_.rend(); ++run) PutRun(format, **run);
    out_.Put({item.window->item_data(), static_cast<size_t>(format.item.bytes)});
  }

  void PutRun(const TableFormat& format, Run& run) {
    out_.PutNumber(static_cast<uint32_t>(run.rows));
    if (run.shared && run.shared_rows()->saved_as >= first_shared_) {
      out_.PutNumber(RowSource::kEarlierShared);
      out_.PutNumber(run.shared_rows()->saved_as - first_shared_);
      return;
    }
    if (run.shared) run.shared_rows()->saved_as = next_shared_++;
    out_.PutNumber(run.shared ? RowSource::kNewShared : RowSource::kOwn);
    const int64_t bytes = ForEachCompressedColumn(format, run, [](std::string_view) {});
    PutText({run.RowData(format), static_cast<size_t>(bytes)});
  }

  FrameWriter out_;
  const uint64_t first_shared_ = NewRowsRange();
  uint64_t next_shared_ = first_shared_;
  // Each chain's number by its head, the newest run written that has rows.
  std::map<const Run*, uint64_t> chains_;
  uint64_t chain_count_ = 0;
  std::vector<Run*> new_runs_;  // Newest first.
};

struct ThawTable {
  void operator()(Table* table) const { table->Thaw(); }
};

struct FrozenTable {
  TableState state;
  std::unique_ptr<Table, ThawTable> table;
};

}  // namespace

absl::StatusOr<v1::SnapshotResponse> WriteSnapshot(const TableSet& tables, const std::filesystem::path& path) {
  v1::SnapshotResponse response;
  response.set_path(path.string());
  std::vector<FrozenTable> frozen;
  for (const TableSet::Entry& entry : tables.List()) {
    FrozenTable next{entry.table ? entry.table->Freeze() : TableState{.spec = entry.declared}};
    next.table.reset(entry.table.get());
    if (next.state.spec.transient()) continue;
    response.set_items(response.items() + next.state.statistics.items());
    frozen.push_back(std::move(next));
  }
  ABSL_RETURN_IF_ERROR(StreamFileAtomically(path, [&](int descriptor) {
    Encoder encoder(descriptor);
    encoder.out().PutNumber(static_cast<uint32_t>(frozen.size()));
    for (FrozenTable& next : frozen) {
      if (const int error = encoder.PutTable(next.state, next.table.get()); error != 0) return error;
      next.table.reset();
    }
    const int error = encoder.out().Finish();
    response.set_bytes(lseek(descriptor, 0, SEEK_CUR));
    return error;
  }));
  return response;
}

}  // namespace reprise::replay
