// Random calls on a table, checked against a list of its items.
#include <algorithm>
#include <random>
#include <set>

#include "common/process/private_folder.h"
#include "replay_server/snapshot/snapshot.h"
#include "tests/replay_server/direct_client.h"

namespace reprise::replay {
namespace {

struct Settings {
  v1::Selector selector;
  v1::Selector remover;  // SELECTOR_UNSPECIFIED makes a queue.
  int max_times_sampled;
};

class Trial {
 public:
  Trial(Settings settings, int seed, std::filesystem::path snapshot)
      : settings_(settings), random_(seed), spec_(MakeSpec(seed)), snapshot_(std::move(snapshot)) {
    ABSL_CHECK_OK(tables_->Create(spec_));
    Connect();
  }

  void Run() {
    for (int step = 0; step < 50 && !::testing::Test::HasFailure(); ++step) {
      Change();
      ExpectSameItems();
      if (step % 10 == 5) ReadWhileChanging();
      if (step == 30) Restart();
    }
  }

 private:
  int Below(int64_t bound) { return static_cast<int>(random_() % bound); }
  bool IsQueue() const { return settings_.remover == v1::SELECTOR_UNSPECIFIED; }
  int Limit() const {
    const bool once = IsQueue() || settings_.selector == v1::SELECTOR_FIFO || settings_.selector == v1::SELECTOR_LIFO;
    return std::max(settings_.max_times_sampled, once ? 1 : 0);
  }
  static bool IsRandom(v1::Selector selector) {
    return selector == v1::SELECTOR_UNIFORM || selector == v1::SELECTOR_PRIORITIZED;
  }

  v1::TableSpec MakeSpec(int seed) {
    v1::TableSpec spec = TestTable(1 + Below(7), settings_.selector, Below(4) == 0);
    spec.set_remover(settings_.remover);
    spec.mutable_limiter()->set_queue(IsQueue());
    spec.set_max_times_sampled(settings_.max_times_sampled);
    spec.set_capacity_items(1 + Below(seed % 2 == 0 ? 12 : 120));
    if (Below(4) == 0 && !IsQueue()) spec.set_capacity_bytes(12'000);
    return spec;
  }

  void Connect() {
    table_ = Must(tables_->Find("test"));
    joined_ = Join(*table_);
    maker_.emplace(spec_);
  }

  // The model's whole idea of a selector: the indices that it may pick.
  std::set<int64_t> Choices(v1::Selector selector) const {
    if (selector == v1::SELECTOR_FIFO) return {0};
    if (selector == v1::SELECTOR_LIFO) return {std::ssize(items_) - 1};
    const auto highest = std::ranges::max_element(items_, {}, &ListedItem::priority);
    if (selector == v1::SELECTOR_HIGHEST_PRIORITY) return {highest - items_.begin()};
    if (selector == v1::SELECTOR_LOWEST_PRIORITY) {
      return {std::ranges::min_element(items_, {}, &ListedItem::priority) - items_.begin()};
    }
    std::set<int64_t> choices;
    for (int64_t i = 0; i < std::ssize(items_); ++i) {
      if (selector == v1::SELECTOR_UNIFORM || highest->priority == 0 || items_[i].priority > 0) choices.insert(i);
    }
    return choices;
  }

  // The model's items, with what the table does not keep as 0.
  std::vector<ListedItem> Expected() const {
    std::vector<ListedItem> items = items_;
    for (ListedItem& item : items) {
      item.mass = UsesMasses(spec_) ? item.priority : 0;
      if (!UsesRanks(spec_)) item.priority = 0;
    }
    return items;
  }

  void ExpectSameItems() {
    ASSERT_EQ(ListItems(*table_), Expected());
    const v1::TableStatistics totals = table_->Describe().statistics();
    EXPECT_EQ(totals.inserted_items(), next_key_);
    EXPECT_EQ(totals.items(), items_.size());
    EXPECT_EQ(totals.spent_items(), spent_);
    EXPECT_EQ(totals.deleted_items(), deleted_);
    EXPECT_EQ(totals.evicted_items(), next_key_ - items_.size() - spent_ - deleted_);
  }

  void Change() {
    InsertBlock();
    UpdatePriority();
    if (Below(3) == 0) Delete();
    Sample();
  }

  void InsertBlock() {
    const bool full = IsQueue() && std::ssize(items_) >= spec_.capacity_items();
    ASSERT_EQ(table_->Describe().statistics().inserts_blocked(), full);
    // Only a listing shows what a random remover took, and a frozen table gives none.
    if (full || (frozen_ && IsRandom(settings_.remover))) return;
    float greatest = 0;
    for (const ListedItem& item : items_) greatest = std::max(greatest, item.priority);
    for (int count = Below(14); count > 0; --count) {
      const auto priority = Below(3) == 0 ? std::nullopt : std::optional<float>(Below(4));
      const Tag tag = maker_->Add(Below(4), Below(spec_.window_rows() + 3), priority);
      items_.push_back({.key = next_key_++, .tag = tag, .priority = priority.value_or(greatest > 0 ? greatest : 1)});
      if (!IsQueue() && !IsRandom(settings_.remover)) EvictDownTo(spec_.capacity_items());
    }
    if (Below(4) == 0) maker_->Close(Below(4));
    const v1::InsertBlock block = maker_->Finish();
    ASSERT_OK(Insert(*table_, joined_.writer(), block));
    if (Below(4) == 0) {  // The acknowledgement was lost.
      table_->LeaveWriter(joined_.writer(), nullptr);
      ASSERT_EQ(Join(*table_, joined_).stored_blocks(), block.sequence());
      ASSERT_OK(Insert(*table_, joined_.writer(), block));
    }
    if (!IsQueue()) FollowEvictions();
  }

  void EvictDownTo(int64_t size) {
    while (std::ssize(items_) > size) items_.erase(items_.begin() + *Choices(settings_.remover).begin());
  }

  void FollowEvictions() {
    const v1::TableStatistics statistics = table_->Describe().statistics();
    const int64_t most = std::min(std::ssize(items_), spec_.capacity_items());
    ASSERT_LE(statistics.bytes(), spec_.capacity_bytes());
    ASSERT_LE(statistics.items(), most);
    // It evicts no more than it must. One eviction frees less than two windows.
    ASSERT_TRUE(statistics.items() == most || statistics.bytes() > spec_.capacity_bytes() - 2000);
    if (!IsRandom(settings_.remover)) return EvictDownTo(statistics.items());
    const std::vector<ListedItem> left = ListItems(*table_);
    std::erase_if(items_, [&](auto& item) { return std::ranges::count(left, item.key, &ListedItem::key) == 0; });
  }

  uint64_t SomeKey() {
    return items_.empty() || Below(4) == 0 ? Below(next_key_ + 2) : items_[Below(items_.size())].key;
  }

  void UpdatePriority() {
    const uint64_t key = SomeKey();
    const auto priority = static_cast<float>(Below(9));
    ASSERT_OK(table_->UpdatePriorities(Update(joined_.boot(), key, priority)));
    for (ListedItem& item : items_) item.priority = item.key == key ? priority : item.priority;
  }

  void Delete() {
    v1::DeleteItemsRequest request;
    request.set_boot(joined_.boot());
    request.set_all(Below(30) == 0);
    for (int count = request.all() ? 0 : Below(8); count > 0; --count) request.add_keys(SomeKey());
    const size_t gone = std::erase_if(
        items_, [&](auto& item) { return request.all() || std::ranges::count(request.keys(), item.key) > 0; });
    EXPECT_EQ(Must(table_->Delete(request)), gone);
    deleted_ += gone;
  }

  void Sample() {
    const int count = 1 + Below(6);
    int draws_left = 0;
    double total = 0;
    for (const ListedItem& item : items_) {
      draws_left += Limit() == 0 ? count : Limit() - item.times_sampled;
      total += item.priority;
    }
    const v1::SampleResponse response = Must(table_->Sample(count, nullptr));
    ASSERT_EQ(response.has_batch(), draws_left >= count);
    if (!response.has_batch()) return;
    const v1::SampledBatch& batch = response.batch();
    const bool by_mass = settings_.selector == v1::SELECTOR_PRIORITIZED && total > 0;
    const double even_chance = 1.0 / items_.size();
    const std::vector<Tag> tags = Must(UnpackAndCheck(spec_, batch));
    EXPECT_GT(batch.least_probability(), 0);
    for (int i = 0; i < count; ++i) {
      const auto item = std::ranges::find(items_, batch.keys(i), &ListedItem::key);
      ASSERT_THAT(Choices(settings_.selector), ::testing::Contains(item - items_.begin()));
      EXPECT_EQ(tags[i], item->tag);
      if (!by_mass || item->priority > 0) {
        EXPECT_DOUBLE_EQ(batch.probabilities(i), by_mass ? item->priority / total : even_chance);
      }
      EXPECT_GE(batch.probabilities(i), batch.least_probability());
      if (Limit() == 0 || ++item->times_sampled < Limit()) continue;
      items_.erase(item);
      ++spent_;
    }
  }

  // As a snapshot does.
  void ReadWhileChanging() {
    const std::vector<ListedItem> expected = Expected();
    std::vector<ListedItem> read;
    table_->Freeze();
    frozen_ = true;
    for (int round = 0; round < 5; ++round) {
      Change();
      ListFrozen(*table_, round == 4 ? 1 << 30 : 1 + Below(5), read);
    }
    frozen_ = false;
    table_->Thaw();
    EXPECT_EQ(read, expected);
  }

  void Restart() {
    ASSERT_OK(WriteSnapshot(*tables_, snapshot_).status());
    const int64_t bytes = table_->Describe().statistics().bytes();
    tables_ = std::make_unique<TableSet>();
    ASSERT_OK(ReadSnapshot(snapshot_, *tables_));
    Connect();
    ExpectSameItems();
    EXPECT_LE(table_->Describe().statistics().bytes(), bytes);
  }

  const Settings settings_;
  std::mt19937_64 random_;
  const v1::TableSpec spec_;
  const std::filesystem::path snapshot_;
  std::unique_ptr<TableSet> tables_ = std::make_unique<TableSet>();
  Table* table_ = nullptr;
  v1::InsertResponse joined_;
  std::optional<BlockMaker> maker_;
  bool frozen_ = false;

  std::vector<ListedItem> items_;
  uint64_t next_key_ = 0;
  size_t spent_ = 0;
  size_t deleted_ = 0;
};

TEST(TableModel, AgreesOnRandomCalls) {
  const std::unique_ptr<PrivateFolder> folder = Must(PrivateFolder::Create());
  int seed = 0;
  for (int selector = 1; selector <= v1::Selector_MAX; ++selector) {
    for (int remover = 0; remover <= v1::Selector_MAX; ++remover) {
      for (const int limit : {0, 0, 1, 3, 3}) {
        SCOPED_TRACE(::testing::Message() << "selector " << selector << ", remover " << remover << ", limit " << limit
                                          << ", seed " << ++seed);
        Trial({static_cast<v1::Selector>(selector), static_cast<v1::Selector>(remover), limit}, seed,
              folder->path() / "snapshot")
            .Run();
        if (HasFailure()) return;
      }
    }
  }
}

}  // namespace
}  // namespace reprise::replay
