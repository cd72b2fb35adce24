#ifndef REPLAY_SERVER_TABLE_TABLE_H_
#define REPLAY_SERVER_TABLE_TABLE_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <set>
#include <vector>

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

// One shard's table, as replay.proto describes it. Thread-safe, and no call blocks: a caller that cannot go on leaves
// a waiter, which is woken once, with no lock held, when it should try again. A waiter may be null.
//
// Invariant: an insert is admitted, or every sampler that has joined can draw.
class Table {
 public:
  using Waiter = std::shared_ptr<Stepper>;

  static absl::StatusOr<std::unique_ptr<Table>> Create(const v1::TableSpec& spec);
  ~Table();
  // Takes the settings of a spec with the same layout, and starts the limiter afresh.
  absl::Status Reconfigure(const v1::TableSpec& spec);

  const TableFormat& format() const { return format_; }
  v1::GetTableResponse Describe() const;

  // Each Join that succeeds needs its Leave, which also removes the waiter.
  absl::StatusOr<v1::InsertResponse> JoinWriter(const v1::OpenWriter& open);
  void LeaveWriter(uint64_t writer, const Waiter& waiter);
  absl::Status JoinSampler(const v1::OpenSampler& open);
  void LeaveSampler(int64_t batch_items, const Waiter& waiter);

  // Returns the acknowledgement, having taken the block's runs, or nothing if the block must wait.
  absl::StatusOr<std::optional<v1::InsertResponse>> Insert(uint64_t writer, Block& block, const Waiter& waiter);
  // The response has no batch if the sampler must wait.
  absl::StatusOr<v1::SampleResponse> Sample(int64_t batch_items, const Waiter& waiter);
  absl::Status UpdatePriorities(const v1::PriorityUpdate& update);

 private:
  Table(const v1::TableSpec& spec, TableFormat format);

  bool AdmitsInsert() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  int64_t InsertsWanted(int64_t batch_items) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  int64_t LargestBatch() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status CheckBlock(const WriterState& writer, const Block& block) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Store(WriterState& writer, Block& block) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void EnforceCapacity() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void WakeWriters() ABSL_LOCKS_EXCLUDED(mutex_);
  void WakeSamplers() ABSL_LOCKS_EXCLUDED(mutex_);

  const TableFormat format_;
  const bool fifo_;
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
  int64_t inserted_rows_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t sampled_items_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_TABLE_TABLE_H_
