// A checksum only catches accidents, so nothing that is read is trusted.
#include <algorithm>
#include <cerrno>
#include <deque>
#include <fstream>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "common/base/status.h"
#include "replay_server/snapshot/frames.h"
#include "replay_server/snapshot/snapshot.h"

namespace reprise::replay {
namespace {

// Above the greatest float32 to the greatest exponent, and far from overflow when summed.
constexpr double kMaxMass = 1e155;

// Whether `data` is row data of that many rows.
bool IsRowData(const TableFormat& format, int64_t rows, std::string_view data) {
  int64_t end = rows * format.plain.bytes;
  for (size_t column = 0; rows > 0 && column < format.compressed.columns.size(); ++column) {
    uint32_t size = 0;
    if (end + int64_t{sizeof(size)} > std::ssize(data)) return false;
    std::memcpy(&size, data.data() + end, sizeof(size));
    end += int64_t{sizeof(size)} + size;
  }
  return end == std::ssize(data);
}

class Decoder {
 public:
  Decoder(std::istream& stream, int64_t bytes) : in_(stream, bytes) {}

  absl::Status GetTables(TableSet& tables) {
    for (auto count = in_.GetNumber<uint32_t>(); count > 0; --count) {
      if (const absl::Status status = GetTable(tables); !status.ok()) return in_.Refuse(status.message());
    }
    return in_.Finish();
  }

 private:
  struct Shared {
    OwnedRows rows;
    uint32_t bytes;
  };

  std::string GetText() {
    const auto bytes = in_.GetNumber<uint32_t>();
    std::string text(in_.ExpectBytes(bytes) ? bytes : 0, '\0');
    in_.Get(text.data(), std::ssize(text));
    return text;
  }

  int64_t GetCount() {
    const auto count = in_.GetNumber<int64_t>();
    if (count < 0 || count > kMaxCount) in_.Refuse("a count is out of range").IgnoreError();
    return count;
  }

  absl::Status GetTable(TableSet& tables) {
    TableState state;
    if (!state.spec.ParseFromString(GetText())) return in_.Refuse("a table's spec is not valid");
    if (!HasColumns(state.spec)) return tables.Create(state.spec);
    ABSL_ASSIGN_OR_RETURN(format_, TableFormat::Of(state.spec));
    v1::TableStatistics& totals = state.statistics;
    totals.set_items(GetCount());
    totals.set_inserted_items(GetCount());
    totals.set_inserted_rows(GetCount());
    totals.set_sampled_items(GetCount());
    totals.set_evicted_items(GetCount());
    totals.set_spent_items(GetCount());
    totals.set_deleted_items(GetCount());
    state.limiter = {.missing_items = GetCount(), .inserted = GetCount(), .sampled = GetCount()};
    if (!(std::istringstream(GetText()) >> state.random)) return in_.Refuse("a table's random state is not valid");

    heads_.clear();
    next_key_ = 0;
    ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Table> table,
                          Table::Restore(state, [&](RunStore& runs) { return GetItem(state, runs); }));
    return tables.Add(std::move(table));
  }

  absl::StatusOr<Item> GetItem(const TableState& state, RunStore& store) {
    Item item{.key = in_.GetNumber<uint64_t>(),
              .mass = in_.GetNumber<double>(),
              .priority = in_.GetNumber<float>(),
              .times_sampled = in_.GetNumber<int32_t>()};
    if (item.key < next_key_ || item.key >= state.statistics.inserted_items() ||
        !(item.mass >= 0 && item.mass <= kMaxMass) || !ValidatePriority(item.priority).ok() || item.times_sampled < 0 ||
        item.times_sampled >= std::max(MaxTimesSampled(state.spec), 1)) {
      return in_.Refuse("an item's key, priority or count is not valid");
    }
    next_key_ = item.key + 1;
    const auto chain = in_.GetNumber<Chain>();
    const bool continues = chain == Chain::kContinues;
    const uint64_t number = continues ? in_.GetNumber<uint64_t>() : heads_.size();
    if (chain > Chain::kContinues || (continues && number >= heads_.size())) return in_.Refuse("a chain is unknown");

    new_runs_.clear();
    int64_t rows = 0;
    for (auto count = in_.GetNumber<uint32_t>(); count > 0; --count) {
      ABSL_ASSIGN_OR_RETURN(new_runs_.emplace_back(), GetRun(/*has_item=*/count == 1));
      rows += new_runs_.back()->rows;
    }
    if (new_runs_.empty() || (!continues && rows < format_.window_rows)) return in_.Refuse("an item lacks rows");
    in_.Get(new_runs_.back()->item_data(), format_.item.bytes);
    ABSL_RETURN_IF_ERROR(in_.status());

    // A head lies in an item's window, which is held, and a whole window ends with it.
    Run* previous = continues ? heads_[number] : nullptr;
    for (OwnedRun& run : new_runs_) {
      previous = store.Add(std::move(run), previous);
      store.Release(std::exchange(item.window, previous));
    }
    if (chain == Chain::kStarts) heads_.emplace_back();
    if (chain != Chain::kNone) heads_[number] = item.window->rows > 0 ? item.window : item.window->previous;
    return item;
  }

  absl::StatusOr<OwnedRun> GetRun(bool has_item) {
    const auto rows = in_.GetNumber<int32_t>();
    const auto source = in_.GetNumber<RowSource>();
    if (rows < (has_item ? 0 : 1) || rows > kMaxWindowRows || source > RowSource::kEarlierShared ||
        rows * (format_.plain.bytes + format_.compressed.bytes) > kMaxItemBytes) {
      return in_.Refuse("a run is not valid");
    }
    const Shared* shared = nullptr;
    uint32_t bytes = 0;
    if (source == RowSource::kEarlierShared) {
      const auto number = in_.GetNumber<uint64_t>();
      if (number >= shared_.size()) return in_.Refuse("a run shares rows that are unknown");
      shared = &shared_[number];
      bytes = shared->bytes;
    } else {
      bytes = in_.GetNumber<uint32_t>();
      if (!in_.ExpectBytes(bytes)) return in_.status();
      if (source == RowSource::kNewShared) shared = &shared_.emplace_back(AllocateRows(bytes), bytes);
    }
    OwnedRun run = AllocateRun(format_, rows, has_item, bytes, shared == nullptr ? nullptr : shared->rows.get());
    if (source != RowSource::kEarlierShared) in_.Get(run->RowData(format_), bytes);
    if (!IsRowData(format_, rows, {run->RowData(format_), bytes})) return in_.Refuse("a run's sizes do not add up");
    return run;
  }

  FrameReader in_;
  std::deque<Shared> shared_;

  // Of the table being read.
  TableFormat format_;
  uint64_t next_key_ = 0;
  std::vector<Run*> heads_;  // By chain.
  std::vector<OwnedRun> new_runs_;
};

}  // namespace

absl::Status ReadSnapshot(std::istream& stream, int64_t bytes, TableSet& tables) {
  return Decoder(stream, bytes).GetTables(tables);
}

absl::Status ReadSnapshot(const std::filesystem::path& path, TableSet& tables) {
  const std::string failure = "cannot restore " + path.string();
  std::ifstream stream(path, std::ios::binary | std::ios::ate);
  if (!stream) return absl::ErrnoToStatus(errno, failure);
  const std::streamoff bytes = stream.tellg();
  return WithContext(ReadSnapshot(stream.seekg(0), bytes, tables), failure);
}

}  // namespace reprise::replay
