// Writes to and reads from a Table with the client's packing and no transport.
#ifndef TESTS_REPLAY_SERVER_DIRECT_CLIENT_H_
#define TESTS_REPLAY_SERVER_DIRECT_CLIENT_H_

#include <algorithm>
#include <future>
#include <map>
#include <memory>
#include <optional>
#include <ostream>
#include <utility>
#include <vector>

#include "common/base/status.h"
#include "replay_server/client/block_builder.h"
#include "replay_server/client/unpacker.h"
#include "replay_server/table/gather.h"
#include "replay_server/table/table.h"
#include "tests/replay_server/test_table.h"

namespace reprise::replay {

// Makes the numbered blocks of one writer.
class BlockMaker {
 public:
  explicit BlockMaker(const v1::TableSpec& spec) : format_(Must(TableFormat::Of(spec))), builder_({&format_, 1}) {}

  // An item that ends `rows` after the stream's last one. The first ends after a window.
  Tag Add(int stream, int64_t rows = 1, std::optional<double> priority = std::nullopt) {
    StreamWindow& window = windows_.try_emplace(stream, format_).first->second;
    if (window.rows() == 0) rows = format_.window_rows;
    const Tag tag{stream, window.rows() + rows};
    window.Append(rows, Rows(tag, rows).columns());
    builder_.AddItem(0, stream, window, std::min(rows, format_.window_rows), {&tag}, priority);
    return tag;
  }
  void Close(int stream) {
    windows_.erase(stream);
    builder_.CloseStream(stream);
  }
  v1::InsertBlock Finish() { return builder_.Finish(++sequence_); }

 private:
  const TableFormat format_;
  BlockBuilder builder_;
  std::map<int, StreamWindow> windows_;
  uint64_t sequence_ = 0;
};

inline v1::InsertResponse Join(Table& table, const v1::InsertResponse& earlier = {}) {
  v1::OpenWriter open;
  *open.mutable_table() = table.Describe().table();
  open.set_boot(earlier.boot());
  open.set_writer(earlier.writer());
  return Must(table.JoinWriter(open));
}

inline absl::Status JoinSampler(Table& table, int64_t batch_items) {
  v1::OpenSampler open;
  *open.mutable_table() = table.Describe().table();
  open.set_batch_items(batch_items);
  return table.JoinSampler(open);
}

// UNAVAILABLE if the block must wait.
inline absl::Status Insert(Table& table, uint64_t writer, const v1::InsertBlock& message,
                           const Table::Waiter& waiter = nullptr) {
  ABSL_ASSIGN_OR_RETURN(std::vector<Block> blocks, Block::Parse({&table.format(), 1}, message));
  ABSL_ASSIGN_OR_RETURN(const auto response, table.Insert(writer, blocks[0], waiter));
  return response ? absl::OkStatus() : absl::UnavailableError("held back");
}

inline absl::StatusOr<std::vector<Tag>> UnpackAndCheck(const v1::TableSpec& spec, const v1::SampledBatch& batch,
                                                       int threads = 2) {
  const int64_t items = batch.keys_size();
  std::promise<absl::StatusOr<std::shared_ptr<std::byte>>> result;
  Unpacker unpacker(Must(TableFormat::Of(spec)), BatchLayout::Of(spec, items),
                    {.batch_items = items, .threads = threads});
  unpacker.Unpack(std::make_shared<v1::SampledBatch>(batch), [&](auto memory) { result.set_value(std::move(memory)); });
  ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<std::byte> memory, result.get_future().get());
  return CheckWindows(spec, items, memory.get());
}

// An item by its contents.
struct ListedItem {
  uint64_t key = 0;
  Tag tag;
  double mass = 0;
  float priority = 0;
  int32_t times_sampled = 0;
  bool operator==(const ListedItem&) const = default;
};

inline std::ostream& operator<<(std::ostream& out, const ListedItem& item) {
  return out << "key " << item.key << " of stream " << item.tag.stream << " to step " << item.tag.end_step << ", mass "
             << item.mass << ", priority " << item.priority << ", sampled " << item.times_sampled;
}

// Appends up to `count` more items of a frozen table, and checks their windows.
inline void ListFrozen(Table& table, int count, std::vector<ListedItem>& items) {
  std::vector<Run*> windows;
  v1::SampledBatch batch;
  table.ReadFrozen([&](const Item& item) {
    windows.push_back(item.window);
    batch.add_keys(item.key);
    batch.add_probabilities(1);
    items.push_back({item.key, {}, item.mass, item.priority, item.times_sampled});
    return --count > 0;
  });
  if (windows.empty()) return;
  ABSL_CHECK_OK(Gather(table.format(), windows, batch));
  const std::vector<Tag> tags = Must(UnpackAndCheck(table.Describe().table(), batch, /*threads=*/1));
  for (size_t i = 0; i < tags.size(); ++i) items[items.size() - tags.size() + i].tag = tags[i];
}

inline std::vector<ListedItem> ListItems(Table& table) {
  std::vector<ListedItem> items;
  table.Freeze();
  ListFrozen(table, 1 << 30, items);
  table.Thaw();
  return items;
}

inline v1::PriorityUpdate Update(uint64_t boot, uint64_t key, float priority) {
  v1::PriorityUpdate update;
  update.set_boot(boot);
  update.add_keys(key);
  update.add_priorities(priority);
  return update;
}

}  // namespace reprise::replay

#endif  // TESTS_REPLAY_SERVER_DIRECT_CLIENT_H_
