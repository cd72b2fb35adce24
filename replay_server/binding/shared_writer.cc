#include "replay_server/binding/shared_writer.h"

#include <algorithm>
#include <utility>

#include "common/spec/spec.h"

namespace reprise::replay::binding {
namespace {

constexpr int64_t kRingBytes = 4 << 20;
constexpr int64_t kArrayAlignment = 64;

int64_t SlotBytes(const std::vector<v1::TableSpec>& tables) {
  int64_t bytes = 0;
  for (const v1::ColumnSpec& column : tables.front().row_columns()) bytes += TensorBytes(column.tensor());
  for (const v1::TableSpec& table : tables) {
    for (const v1::TensorSpec& column : table.item_columns()) bytes += TensorBytes(column);
  }
  return bytes;
}

}  // namespace

absl::StatusOr<Message> SharedWriter::Open(const Channel& channel, const Json& fields) {
  std::vector<v1::TableSpec> wanted;
  for (const Json& table : fields.at("tables")) {
    ABSL_ASSIGN_OR_RETURN(wanted.emplace_back(), FromJson<v1::TableSpec>(table));
  }
  // Python has already gathered the rows of a few milliseconds.
  ABSL_ASSIGN_OR_RETURN(writer_, MultiTableWriter::Connect({.addresses = fields.at("addresses"),
                                                            .connect_timeout = Timeout(fields),
                                                            .first_shard = fields.at("first_shard"),
                                                            .block_items = std::min<int64_t>(
                                                                WriterOptions().block_items, fields.at("block_items")),
                                                            .block_age = absl::ZeroDuration()},
                                                           wanted));
  const std::vector<v1::TableSpec>& tables = writer_->tables();
  // Python fills one half while the other is taken.
  slots_ = 2 * std::clamp<int64_t>(kRingBytes / 2 / SlotBytes(tables), 1, fields.at("buffer_steps"));

  int64_t bytes = 0;
  const auto place = [&](int64_t slot_bytes, Json& offset) {
    const Array array{.offset = bytes, .slot_bytes = slot_bytes};
    offset = bytes;
    bytes += (slots_ * slot_bytes + kArrayAlignment - 1) / kArrayAlignment * kArrayAlignment;
    return array;
  };
  Json reply = {{"slots", slots_}};
  actions_ = place(sizeof(int32_t), reply["actions"]);
  streams_ = place(sizeof(int64_t), reply["streams"]);
  priorities_ = place(sizeof(float), reply["priorities"]);
  for (const v1::ColumnSpec& column : tables.front().row_columns()) {
    row_columns_.push_back(place(TensorBytes(column.tensor()), reply["columns"][column.tensor().name()]));
  }
  for (size_t i = 0; i < tables.size(); ++i) {
    tables_.push_back({.window_rows = tables[i].window_rows(), .period_rows = fields.at("periods").at(i)});
    ABSL_ASSIGN_OR_RETURN(reply["tables"][i], ToJson(tables[i]));
    Json& extras = reply["extras"][i];
    for (const v1::TensorSpec& column : tables[i].item_columns()) {
      tables_.back().item_columns.push_back(place(TensorBytes(column), extras[column.name()]));
    }
  }
  memory_ = channel.MapData(0, bytes);
  if (memory_ == nullptr) return absl::ResourceExhaustedError("there is no memory for the writer's buffer");
  reply["bytes"] = bytes;
  return Message{std::move(reply)};
}

absl::StatusOr<Message> SharedWriter::Write(const Json& fields) {
  for (const int64_t end = fields.at("end"); taken_ < end;) {
    const int64_t first = taken_ % slots_;
    ABSL_ASSIGN_OR_RETURN(const int64_t count, Take(first, std::min(slots_, first + end - taken_)));
    taken_ += count;
  }
  if (fields.value("last", false)) {
    for (const auto& [number, episode] : std::exchange(episodes_, {})) writer_->CloseStream(episode.stream);
  }
  const absl::Duration timeout = Timeout(fields);
  ABSL_RETURN_IF_ERROR(fields.value("flush", false) ? writer_->Flush(timeout) : writer_->WaitForRoom(timeout));
  return Message{{{"dropped_items", writer_->dropped_items()}}};
}

absl::Span<const void* const> SharedWriter::Point(const std::vector<Array>& arrays, int64_t slot) {
  pointers_.clear();
  for (const Array& array : arrays) pointers_.push_back(Elements<std::byte>(array) + slot * array.slot_bytes);
  return pointers_;
}

std::optional<double> SharedWriter::Priority(int64_t slot) const {
  const float priority = Elements<float>(priorities_)[slot];
  return priority < 0 ? std::nullopt : std::optional<double>(priority);
}

absl::StatusOr<int64_t> SharedWriter::Take(int64_t first, int64_t end) {
  const int32_t action = Elements<int32_t>(actions_)[first];
  if (action == kStep) return TakeSteps(first, end);
  const auto episode = episodes_.find(Elements<int64_t>(streams_)[first]);
  if (episode == episodes_.end()) return 1;
  const int stream = episode->second.stream;
  if (action == kEndEpisode) {
    writer_->CloseStream(stream);
    episodes_.erase(episode);
    return 1;
  }
  ABSL_RETURN_IF_ERROR(writer_->AddItemTo(action, stream, Point(tables_[action].item_columns, first), Priority(first)));
  return 1;
}

absl::StatusOr<int64_t> SharedWriter::TakeSteps(int64_t first, int64_t end) {
  const int32_t* const actions = Elements<int32_t>(actions_);
  const int64_t* const streams = Elements<int64_t>(streams_);
  const auto [found, is_new] = episodes_.try_emplace(streams[first]);
  Episode& episode = found->second;
  if (is_new) episode.stream = writer_->OpenStream();

  // Steps until a table's next window ends.
  const auto steps_to_item = [before = episode.rows](const Table& table) -> int64_t {
    if (table.period_rows == 0) return INT64_MAX;
    if (before < table.window_rows) return table.window_rows - before;
    return table.period_rows - (before - table.window_rows) % table.period_rows;
  };
  int64_t most = end - first;
  for (const Table& table : tables_) most = std::min(most, steps_to_item(table));
  int64_t steps = 1;
  while (steps < most && actions[first + steps] == kStep && streams[first + steps] == streams[first]) ++steps;

  writer_->Append(episode.stream, steps, Point(row_columns_, first));
  episode.rows += steps;
  for (int table = 0; table < std::ssize(tables_); ++table) {
    if (steps != steps_to_item(tables_[table])) continue;
    ABSL_RETURN_IF_ERROR(writer_->AddItemTo(table, episode.stream, {}, Priority(first + steps - 1)));
  }
  return steps;
}

}  // namespace reprise::replay::binding
