#include "replay_server/table/table.h"

#include <algorithm>
#include <random>
#include <utility>

#include "common/base/status.h"
#include "replay_server/table/gather.h"
#include "replay_server/table/pick.h"

namespace reprise::replay {
namespace {

uint64_t NewBoot() {
  std::random_device entropy;
  return std::uniform_int_distribution<uint64_t>(1)(entropy);
}

bool IsStored(const WriterState& writer, const Block& block) {
  return block.sequence != 0 && block.sequence <= writer.stored_blocks;
}

template <typename Waiters>
void AddOnce(const Table::Waiter& waiter, Waiters& waiters) {
  if (waiter != nullptr && std::ranges::find(waiters, waiter) == waiters.end()) waiters.push_back(waiter);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Table>> Table::Create(const v1::TableSpec& spec) {
  ABSL_ASSIGN_OR_RETURN(TableFormat format, TableFormat::Of(spec));
  return std::unique_ptr<Table>(new Table(spec, std::move(format)));
}

Table::Table(const v1::TableSpec& spec, TableFormat format)
    : format_(std::move(format)),
      queue_(IsQueue(spec)),
      remover_(Remover(spec)),
      boot_(NewBoot()),
      spec_(spec),
      runs_(format_),
      items_(spec),
      writers_(runs_),
      limiter_(spec.limiter(), 0),
      random_(spec.seed()) {}

Table::~Table() {
  for (int64_t offset = 0; offset < items_.span(); ++offset) runs_.Release(items_.Window(items_.Slot(offset)));
}

absl::Status Table::Reconfigure(const v1::TableSpec& spec) {
  ABSL_RETURN_IF_ERROR(TableFormat::Of(spec).status());
  {
    const Lock lock(mutex_);
    ABSL_RETURN_IF_ERROR(ExpectSameLayout(spec_, spec));
    if (spec.SerializeAsString() == spec_.SerializeAsString()) return absl::OkStatus();
    if (spec.limiter().SerializeAsString() != spec_.limiter().SerializeAsString()) {
      limiter_ = Limiter(spec.limiter(), items_.size());
    }
    if (spec.seed() != spec_.seed()) random_.seed(spec.seed());
    spec_ = spec;
    items_.Reconfigure(spec);
    EnforceCapacity();
    items_.Settle();
    ++changes_;
  }
  WakeSamplers();
  WakeWriters();
  return absl::OkStatus();
}

v1::GetTableResponse Table::Describe() const {
  const Lock lock(mutex_);
  v1::GetTableResponse response;
  *response.mutable_table() = spec_;
  *response.mutable_statistics() = Statistics();
  return response;
}

v1::TableStatistics Table::Statistics() const {
  v1::TableStatistics statistics = totals_;
  statistics.set_boot(boot_);
  statistics.set_items(items_.size());
  statistics.set_bytes(runs_.bytes());
  statistics.set_inserted_items(static_cast<int64_t>(items_.end_key()));
  statistics.set_inserts_wanted(InsertsWanted(LargestBatch()));
  statistics.set_inserts_blocked(!AdmitsInsert());
  statistics.set_writers(writers_.count());
  statistics.set_open_streams(writers_.CountStreams());
  return statistics;
}

int64_t Table::changes() const {
  const Lock lock(mutex_);
  return changes_;
}

absl::StatusOr<v1::InsertResponse> Table::JoinWriter(const v1::OpenWriter& open) {
  const Lock lock(mutex_);
  ABSL_RETURN_IF_ERROR(ExpectSameLayout(spec_, open.table()));
  v1::InsertResponse response;
  response.set_boot(boot_);
  response.set_writer(open.boot() == boot_ && writers_.Remembers(open.writer()) ? open.writer() : Writers::NewNumber());
  writers_.Join(response.writer());
  response.set_stored_blocks(writers_.Get(response.writer()).stored_blocks);
  return response;
}

std::optional<uint64_t> Table::JoinAlong(uint64_t writer, bool resumed) {
  const Lock lock(mutex_);
  if (resumed && !writers_.Remembers(writer)) return std::nullopt;
  writers_.Join(writer);
  return writers_.Get(writer).stored_blocks;
}

void Table::LeaveWriter(uint64_t writer, const Waiter& waiter) {
  {
    const Lock lock(mutex_);
    std::erase(waiting_writers_, waiter);
    writers_.Leave(writer);
  }
  WakeWriters();  // Forgetting a writer frees bytes.
}

absl::Status Table::JoinSampler(const v1::OpenSampler& open) {
  {
    const Lock lock(mutex_);
    ABSL_RETURN_IF_ERROR(ExpectSameLayout(spec_, open.table()));
    ABSL_RETURN_IF_ERROR(ValidateBatchItems(spec_, open.batch_items()));
    batch_sizes_.insert(open.batch_items());
  }
  WakeWriters();
  return absl::OkStatus();
}

void Table::LeaveSampler(int64_t batch_items, const Waiter& waiter) {
  const Lock lock(mutex_);
  std::erase(waiting_samplers_, waiter);
  batch_sizes_.erase(batch_sizes_.find(batch_items));
}

absl::Status Table::Check(uint64_t writer, const Block& block) {
  const Lock lock(mutex_);
  const WriterState& state = writers_.Get(writer);
  return IsStored(state, block) ? absl::OkStatus() : CheckBlock(state, block);
}

absl::StatusOr<std::optional<v1::InsertResponse>> Table::Insert(uint64_t writer, Block& block, const Waiter& waiter) {
  v1::InsertResponse response;
  response.set_boot(boot_);
  response.set_writer(writer);
  {
    const Lock lock(mutex_);
    WriterState& state = writers_.Get(writer);
    if (!IsStored(state, block)) {
      ABSL_RETURN_IF_ERROR(CheckBlock(state, block));
      if (block.items > 0 && !AdmitsInsert()) {
        AddOnce(waiter, waiting_writers_);
        return std::nullopt;
      }
      Store(state, block);
    }
    response.set_stored_blocks(state.stored_blocks);
  }
  WakeSamplers();
  if (!block.closed_streams.empty()) WakeWriters();  // Closing a stream frees bytes.
  return response;
}

absl::StatusOr<v1::SampleResponse> Table::Sample(int64_t batch_items, const Waiter& waiter) {
  v1::SampleResponse response;
  {
    const Lock lock(mutex_);
    response.set_inserts_wanted(InsertsWanted(batch_items));
    if (response.inserts_wanted() > 0) {
      AddOnce(waiter, waiting_samplers_);
      return response;
    }
    v1::SampledBatch& batch = *response.mutable_batch();
    batch.set_boot(boot_);
    const absl::Status gathered =
        Gather(format_, PickBatch(spec_.selector(), batch_items, items_, random_, batch), batch);
    if (!gathered.ok()) {
      items_.UndoCounts();
      return gathered;
    }
    for (const Item& spent : items_.KeepCounts()) {
      Release(spent);
      totals_.set_spent_items(totals_.spent_items() + 1);
    }
    items_.Settle();
    limiter_.Sampled(batch_items);
    totals_.set_sampled_items(totals_.sampled_items() + batch_items);
    ++changes_;
    response.set_inserts_wanted(InsertsWanted(batch_items));
  }
  WakeWriters();
  return response;
}

absl::Status Table::UpdatePriorities(const v1::PriorityUpdate& update) {
  ABSL_RETURN_IF_ERROR(Validate(update));
  if (update.boot() != boot_) return absl::OkStatus();
  const Lock lock(mutex_);
  for (int i = 0; i < update.keys_size(); ++i) {
    if (const std::optional<int64_t> slot = items_.Find(update.keys(i)))
      items_.SetPriority(*slot, update.priorities(i));
  }
  items_.Settle();
  ++changes_;
  return absl::OkStatus();
}

absl::StatusOr<int64_t> Table::Delete(const v1::DeleteItemsRequest& request) {
  if (request.all() && !request.keys().empty()) {
    return absl::InvalidArgumentError("a deletion has keys or `all`, not both");
  }
  int64_t deleted = 0;
  {
    const Lock lock(mutex_);
    const int64_t before = items_.size();
    for (int i = 0; request.boot() == boot_ && i < request.keys_size(); ++i) {
      if (const std::optional<int64_t> slot = items_.Find(request.keys(i))) Release(items_.Take(*slot));
    }
    if (request.all()) {
      while (items_.size() > 0) Release(items_.Take(items_.Slot(0)));
      limiter_ = Limiter(spec_.limiter(), 0);
    }
    items_.Settle();
    deleted = before - items_.size();
    totals_.set_deleted_items(totals_.deleted_items() + deleted);
    ++changes_;
  }
  WakeWriters();
  return deleted;
}

bool Table::AdmitsInsert() const {
  if (InsertsWanted(LargestBatch()) > 0) return true;
  return queue_ ? items_.size() < spec_.capacity_items() && runs_.bytes() < CapacityBytes(spec_)
                : limiter_.AdmitsInsert();
}

int64_t Table::InsertsWanted(int64_t batch_items) const {
  const int64_t limit = items_.max_times_sampled();
  // Each item has `limit` draws to give, less those that it has given.
  const int64_t items = limit == 0 ? 1 : (batch_items + items_.total_times_sampled() + limit - 1) / limit;
  return std::max(limiter_.InsertsWanted(), items - items_.size());
}

int64_t Table::LargestBatch() const { return batch_sizes_.empty() ? 1 : *batch_sizes_.rbegin(); }

void Table::WakeWriters() {
  // One at a time, in order: the first may use up the room, and the rest then keep their places.
  while (true) {
    Waiter waiter;
    {
      const Lock lock(mutex_);
      if (waiting_writers_.empty() || !AdmitsInsert()) return;
      waiter = std::move(waiting_writers_.front());
      waiting_writers_.pop_front();
    }
    waiter->Wake();
  }
}

void Table::WakeSamplers() {
  std::vector<Waiter> waiters;
  {
    const Lock lock(mutex_);
    waiters.swap(waiting_samplers_);
  }
  for (const Waiter& waiter : waiters) waiter->Wake();
}

}  // namespace reprise::replay
