// How items enter and leave a Table.
#include <unordered_map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "replay_server/table/pick.h"
#include "replay_server/table/table.h"

namespace reprise::replay {

absl::Status Table::CheckBlock(const WriterState& writer, const Block& block) const {
  if (block.sequence != writer.stored_blocks + 1) {
    return absl::InvalidArgumentError(
        absl::StrCat("expected block ", writer.stored_blocks + 1, ", received block ", block.sequence));
  }
  if (!queue_ && block.items > 0 && runs_.bytes() > CapacityBytes(spec_)) {
    const int64_t streams = writers_.CountStreams();
    return absl::ResourceExhaustedError(
        absl::StrCat("table '", spec_.name(), "' needs ", runs_.bytes(), " bytes for one item",
                     streams == 0 ? "" : absl::StrCat(" and the last window of each of its ", streams, " open streams"),
                     ", but its capacity_bytes is ", spec_.capacity_bytes()));
  }
  std::unordered_map<uint64_t, int64_t> added_rows;  // To the streams that had less than a window.
  for (const Block::Entry& entry : block.entries) {
    const auto open = writer.streams.find(entry.stream);
    int64_t rows = open == writer.streams.end() ? 0 : open->second.rows;
    if (rows >= format_.window_rows) continue;
    rows += added_rows[entry.stream] += entry.run->rows;
    if (entry.run->has_item && rows < format_.window_rows) {
      return absl::InvalidArgumentError(absl::StrCat("stream ", entry.stream, " starts with ", rows,
                                                     " rows, not with a window of ", format_.window_rows));
    }
  }
  return absl::OkStatus();
}

void Table::Store(WriterState& writer, Block& block) {
  writers_.ForgetExpired();
  const int64_t capacity = spec_.capacity_items();
  int64_t rows = 0;
  for (Block::Entry& entry : block.entries) {
    OpenStream& stream = writer.streams[entry.stream];
    Run* const window = runs_.Add(std::move(entry.run), stream.window);
    if (window->rows > 0) {  // Runs without rows stay out of the chain, which keeps it short.
      if (window->has_item) runs_.Hold(window);
      runs_.Release(std::exchange(stream.window, window));
      stream.rows += window->rows;
      rows += window->rows;
    }
    if (!window->has_item) continue;
    // The oldest item can go before the new one comes, and the ring then needs no slot to spare.
    if (remover_ == v1::SELECTOR_FIFO && items_.size() >= capacity) Evict();
    items_.Push(window, entry.priority);
    if (!queue_ && items_.size() > capacity) Evict();
  }
  for (const uint64_t stream : block.closed_streams) {
    if (const auto closed = writer.streams.extract(stream)) runs_.Release(closed.mapped().window);
  }
  writer.stored_blocks = block.sequence;
  writer.end_key = items_.end_key();
  limiter_.Inserted(block.items);
  totals_.set_inserted_rows(totals_.inserted_rows() + rows);
  EnforceCapacity();
  items_.Settle();
  ++changes_;
}

void Table::EnforceCapacity() {
  const int64_t capacity_bytes = CapacityBytes(spec_);
  if (runs_.bytes() >= capacity_bytes) limiter_.TableFilled();
  while (items_.size() > spec_.capacity_items() || runs_.bytes() > capacity_bytes) {
    // One item always stays, so that there is one to draw.
    const bool can_evict = !queue_ && items_.size() > 1;
    if (writers_.ForgetOneBefore(can_evict || queue_ ? items_.first_key() : items_.end_key())) continue;
    if (!can_evict) break;
    Evict();
  }
}

void Table::Evict() {
  Release(items_.Take(Pick(remover_, items_, random_)));
  totals_.set_evicted_items(totals_.evicted_items() + 1);
}

void Table::Release(const Item& item) {
  if (items_.IsFrozen(item.key)) runs_.Retain(item.window);
  runs_.Release(item.window);
}

TableState Table::Freeze() {
  const Lock lock(mutex_);
  items_.Freeze();
  runs_.StartRetaining();
  return {.spec = spec_, .statistics = Statistics(), .limiter = limiter_.counts(), .random = random_};
}

bool Table::ReadFrozen(absl::FunctionRef<bool(const Item&)> visit) {
  const Lock lock(mutex_);
  while (const std::optional<Item> item = items_.NextFrozen()) {
    if (!visit(*item)) return true;
  }
  return false;
}

void Table::Thaw() {
  // Freed once the lock is gone.
  EarlierItems items;
  std::deque<OwnedRun> runs;
  const Lock lock(mutex_);
  items = items_.Thaw();
  runs = runs_.StopRetaining();
}

absl::StatusOr<std::unique_ptr<Table>> Table::Restore(const TableState& state,
                                                      absl::FunctionRef<absl::StatusOr<Item>(RunStore&)> next) {
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Table> table, Create(state.spec));
  const Lock lock(table->mutex_);
  for (int64_t i = 0; i < state.statistics.items(); ++i) {
    ABSL_ASSIGN_OR_RETURN(const Item item, next(table->runs_));
    table->items_.Push(item);
  }
  table->items_.SkipTo(state.statistics.inserted_items());
  table->items_.Settle();
  table->limiter_ = Limiter(state.spec.limiter(), state.limiter);
  table->random_ = state.random;
  table->totals_ = state.statistics;
  return table;
}

}  // namespace reprise::replay
