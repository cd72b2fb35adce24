#ifndef REPLAY_SERVER_TABLE_TABLE_H_
#define REPLAY_SERVER_TABLE_TABLE_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <random>
#include <set>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "replay_server/format/table_format.h"
#include "replay_server/sync/mutex.h"
#include "replay_server/sync/stepper.h"
#include "replay_server/table/block.h"
#include "replay_server/table/item_ring.h"
#include "replay_server/table/limiter.h"
#include "replay_server/table/run.h"
#include "replay_server/table/writers.h"
#include "reprise/v1/replay.pb.h"

namespace reprise::replay {

// What a snapshot holds of a table beside its items.
struct TableState {
  v1::TableSpec spec;
  // Only the items and the totals count.
  v1::TableStatistics statistics;
  Limiter::Counts limiter;
  std::mt19937_64 random;
};

// One shard's table, as replay.proto describes it. Thread-safe, and no call blocks: a caller that cannot go on leaves
// a waiter, which is woken once, with no lock held, when it should try again. A waiter may be null.
//
// Invariant: an insert is admitted, or every sampler that has joined can draw.
class Table {
 public:
  using Waiter = std::shared_ptr<Stepper>;

  static absl::StatusOr<std::unique_ptr<Table>> Create(const v1::TableSpec& spec);
  // Under a new boot. `next` gives each item in order, with its window added to the store.
  static absl::StatusOr<std::unique_ptr<Table>> Restore(const TableState& state,
                                                        absl::FunctionRef<absl::StatusOr<Item>(RunStore&)> next);
  ~Table();
  // Takes the settings of a spec with the same layout. A limiter or a seed that differs starts afresh.
  absl::Status Reconfigure(const v1::TableSpec& spec);

  const TableFormat& format() const { return format_; }
  v1::GetTableResponse Describe() const;
  // Grows with each change that a snapshot would show.
  int64_t changes() const;

  // Each Join that succeeds needs its Leave, which also removes the waiter.
  absl::StatusOr<v1::InsertResponse> JoinWriter(const v1::OpenWriter& open);
  // For a further table of a writer that has joined its first. Returns its stored blocks, or nothing if it has resumed
  // there and is forgotten here.
  std::optional<uint64_t> JoinAlong(uint64_t writer, bool resumed);
  void LeaveWriter(uint64_t writer, const Waiter& waiter);
  absl::Status JoinSampler(const v1::OpenSampler& open);
  void LeaveSampler(int64_t batch_items, const Waiter& waiter);

  // Whether Insert would refuse the block.
  absl::Status Check(uint64_t writer, const Block& block);
  // Returns the acknowledgement, having taken the block's runs, or nothing if the block must wait.
  absl::StatusOr<std::optional<v1::InsertResponse>> Insert(uint64_t writer, Block& block, const Waiter& waiter);
  // The response has no batch if the sampler must wait.
  absl::StatusOr<v1::SampleResponse> Sample(int64_t batch_items, const Waiter& waiter);
  absl::Status UpdatePriorities(const v1::PriorityUpdate& update);
  // Returns how many items went.
  absl::StatusOr<int64_t> Delete(const v1::DeleteItemsRequest& request);

  // One snapshot at a time reads the items as they were at its Freeze, until its Thaw, while other calls go on.
  TableState Freeze();
  // Calls `visit` with the next items, under the table's lock, while it returns true. Says whether any may be left.
  bool ReadFrozen(absl::FunctionRef<bool(const Item&)> visit);
  void Thaw();

 private:
  Table(const v1::TableSpec& spec, TableFormat format);

  v1::TableStatistics Statistics() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool AdmitsInsert() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  int64_t InsertsWanted(int64_t batch_items) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  int64_t LargestBatch() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status CheckBlock(const WriterState& writer, const Block& block) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Store(WriterState& writer, Block& block) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void EnforceCapacity() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Evict() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Release(const Item& item) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void WakeWriters() ABSL_LOCKS_EXCLUDED(mutex_);
  void WakeSamplers() ABSL_LOCKS_EXCLUDED(mutex_);

  const TableFormat format_;
  const bool queue_;
  const v1::Selector remover_;
  const uint64_t boot_;

  mutable Mutex mutex_;
  v1::TableSpec spec_ ABSL_GUARDED_BY(mutex_);
  RunStore runs_ ABSL_GUARDED_BY(mutex_);
  ItemRing items_ ABSL_GUARDED_BY(mutex_);  // Holds each item's window.
  Writers writers_ ABSL_GUARDED_BY(mutex_);
  Limiter limiter_ ABSL_GUARDED_BY(mutex_);
  std::multiset<int64_t> batch_sizes_ ABSL_GUARDED_BY(mutex_);  // Of the samplers that have joined.
  std::deque<Waiter> waiting_writers_ ABSL_GUARDED_BY(mutex_);
  std::vector<Waiter> waiting_samplers_ ABSL_GUARDED_BY(mutex_);
  std::mt19937_64 random_ ABSL_GUARDED_BY(mutex_);
  v1::TableStatistics totals_ ABSL_GUARDED_BY(mutex_);  // Those that follow from nothing else.
  int64_t changes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_TABLE_TABLE_H_
