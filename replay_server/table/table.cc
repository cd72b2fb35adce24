#include "replay_server/table/table.h"

#include <algorithm>
#include <random>
#include <unordered_set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "replay_server/table/gather.h"

namespace reprise::replay {
namespace {

uint64_t NewBoot() {
  std::random_device entropy;
  return std::uniform_int_distribution<uint64_t>(1)(entropy);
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
      fifo_(spec.selector() == v1::SELECTOR_FIFO),
      boot_(NewBoot()),
      spec_(spec),
      runs_(format_),
      items_(spec),
      writers_(runs_),
      limiter_(spec.limiter(), 0) {}

Table::~Table() {
  while (items_.size() > 0) runs_.Release(items_.PopOldest());
}

absl::Status Table::Reconfigure(const v1::TableSpec& spec) {
  ABSL_RETURN_IF_ERROR(TableFormat::Of(spec).status());
  {
    const Lock lock(mutex_);
    ABSL_RETURN_IF_ERROR(ExpectSameLayout(spec_, spec));
    spec_ = spec;
    items_.Reconfigure(spec);
    limiter_ = Limiter(spec.limiter(), items_.size());
    EnforceCapacity();
    items_.Refresh();
  }
  WakeSamplers();
  WakeWriters();
  return absl::OkStatus();
}

v1::GetTableResponse Table::Describe() const {
  const Lock lock(mutex_);
  v1::GetTableResponse response;
  *response.mutable_table() = spec_;
  v1::TableStatistics& statistics = *response.mutable_statistics();
  statistics.set_boot(boot_);
  statistics.set_items(items_.size());
  statistics.set_bytes(runs_.bytes());
  statistics.set_inserted_items(static_cast<int64_t>(items_.end_key()));
  statistics.set_inserted_rows(inserted_rows_);
  statistics.set_sampled_items(sampled_items_);
  statistics.set_inserts_wanted(InsertsWanted(LargestBatch()));
  statistics.set_inserts_blocked(!AdmitsInsert());
  statistics.set_writers(writers_.count());
  statistics.set_open_streams(writers_.CountStreams());
  return response;
}

absl::StatusOr<v1::InsertResponse> Table::JoinWriter(const v1::OpenWriter& open) {
  const Lock lock(mutex_);
  ABSL_RETURN_IF_ERROR(ExpectSameLayout(spec_, open.table()));
  v1::InsertResponse response;
  response.set_boot(boot_);
  response.set_writer(writers_.Join(open.boot() == boot_ ? open.writer() : 0));
  response.set_stored_blocks(writers_.Get(response.writer()).stored_blocks);
  return response;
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

absl::StatusOr<std::optional<v1::InsertResponse>> Table::Insert(uint64_t writer, Block& block, const Waiter& waiter) {
  v1::InsertResponse response;
  response.set_boot(boot_);
  response.set_writer(writer);
  {
    const Lock lock(mutex_);
    WriterState& state = writers_.Get(writer);
    if (block.sequence == 0 || block.sequence > state.stored_blocks) {
      if (!block.items.empty() && !AdmitsInsert()) {
        AddOnce(waiter, waiting_writers_);
        return std::nullopt;
      }
      ABSL_RETURN_IF_ERROR(CheckBlock(state, block));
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
    ABSL_RETURN_IF_ERROR(Gather(format_, items_.Draw(batch_items, batch), batch));
    for (int64_t i = 0; fifo_ && i < batch_items; ++i) runs_.Release(items_.PopOldest());
    limiter_.Sampled(batch_items);
    sampled_items_ += batch_items;
    response.set_inserts_wanted(InsertsWanted(batch_items));
  }
  WakeWriters();
  return response;
}

absl::Status Table::UpdatePriorities(const v1::PriorityUpdate& update) {
  ABSL_RETURN_IF_ERROR(Validate(update));
  if (update.boot() != boot_) return absl::OkStatus();
  const Lock lock(mutex_);
  for (int i = 0; i < update.keys_size(); ++i) items_.SetPriority(update.keys(i), update.priorities(i));
  items_.Refresh();
  return absl::OkStatus();
}

bool Table::AdmitsInsert() const {
  if (InsertsWanted(LargestBatch()) > 0) return true;
  return fifo_ ? items_.size() < spec_.capacity_items() && runs_.bytes() < spec_.capacity_bytes()
               : limiter_.AdmitsInsert();
}

int64_t Table::InsertsWanted(int64_t batch_items) const {
  return std::max(limiter_.InsertsWanted(), (fifo_ ? batch_items : 1) - items_.size());
}

int64_t Table::LargestBatch() const { return batch_sizes_.empty() ? 1 : *batch_sizes_.rbegin(); }

absl::Status Table::CheckBlock(const WriterState& writer, const Block& block) const {
  if (block.sequence != writer.stored_blocks + 1) {
    return absl::InvalidArgumentError(
        absl::StrCat("expected block ", writer.stored_blocks + 1, ", received block ", block.sequence));
  }
  if (!fifo_ && !block.items.empty() && runs_.bytes() > spec_.capacity_bytes()) {
    return absl::ResourceExhaustedError(
        absl::StrCat("table '", spec_.name(), "' needs ", runs_.bytes(), " bytes for the last window of each of its ",
                     writers_.CountStreams(), " open streams, but its capacity_bytes is ", spec_.capacity_bytes()));
  }
  std::unordered_set<uint64_t> opened;
  for (const Block::Item& item : block.items) {
    if (writer.streams.contains(item.stream)) continue;
    if (item.run->rows == format_.window_rows) {
      opened.insert(item.stream);
    } else if (!opened.contains(item.stream)) {
      return absl::InvalidArgumentError(absl::StrCat("stream ", item.stream, " starts with ", item.run->rows,
                                                     " rows, not with a window of ", format_.window_rows));
    }
  }
  return absl::OkStatus();
}

void Table::Store(WriterState& writer, Block& block) {
  writers_.ForgetExpired();
  for (Block::Item& item : block.items) {
    Run*& last = writer.streams[item.stream];
    Run* const window = runs_.Add(std::move(item.run), last);
    inserted_rows_ += window->rows;
    if (window->rows > 0) {  // Runs without rows stay out of the chain, which keeps it short.
      runs_.Hold(window);
      if (last != nullptr) runs_.Release(last);
      last = window;
    }
    if (!fifo_ && items_.size() >= spec_.capacity_items()) runs_.Release(items_.PopOldest());
    items_.Push(window, item.priority);
  }
  for (const uint64_t stream : block.closed_streams) {
    if (const auto closed = writer.streams.extract(stream)) runs_.Release(closed.mapped());
  }
  writer.stored_blocks = block.sequence;
  writer.end_key = items_.end_key();
  limiter_.Inserted(std::ssize(block.items));
  EnforceCapacity();
  items_.Refresh();
}

void Table::EnforceCapacity() {
  if (runs_.bytes() >= spec_.capacity_bytes()) limiter_.TableFilled();
  while (items_.size() > spec_.capacity_items() || runs_.bytes() > spec_.capacity_bytes()) {
    // The newest item always stays, so that there is one to draw.
    const bool can_evict = !fifo_ && items_.size() > 1;
    if (writers_.ForgetOneBefore(can_evict || fifo_ ? items_.first_key() : items_.end_key())) continue;
    if (!can_evict) break;
    runs_.Release(items_.PopOldest());
  }
}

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
