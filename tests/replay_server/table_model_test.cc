// Random calls on a table, checked against a list of its items.
#include <algorithm>
#include <deque>
#include <random>

#include "tests/replay_server/direct_client.h"

namespace reprise::replay {
namespace {

class Trial {
 public:
  explicit Trial(int seed)
      : random_(seed),
        spec_(MakeSpec(seed)),
        table_(Must(Table::Create(spec_))),
        joined_(Join(*table_)),
        maker_(spec_) {}

  void Run() {
    for (int step = 0; step < 100 && !::testing::Test::HasFailure(); ++step) {
      InsertBlock();
      UpdatePriority();
      Sample();
    }
  }

 private:
  struct Item {
    Tag tag;
    double mass;
  };

  int Below(int64_t bound) { return static_cast<int>(random_() % bound); }
  bool Is(v1::Selector selector) const { return spec_.selector() == selector; }

  v1::TableSpec MakeSpec(int seed) {
    v1::TableSpec spec = TestTable(1 + Below(7), static_cast<v1::Selector>(1 + seed % 3), seed % 2 == 0);
    spec.set_capacity_items(1 + Below(200));
    if (seed % 5 == 0) spec.set_capacity_bytes(20'000);
    return spec;
  }

  void InsertBlock() {
    if (table_->Describe().statistics().inserts_blocked()) return;
    double greatest = 0;
    for (const Item& item : items_) greatest = std::max(greatest, item.mass);
    for (int count = Below(10); count > 0; --count) {
      const auto priority = Below(2) == 0 ? std::nullopt : std::optional<double>(Below(4));
      const Tag tag = maker_.Add(Below(4), Below(spec_.window_rows() + 3), priority);
      items_.push_back({tag, priority.value_or(greatest > 0 ? greatest : 1)});
    }
    if (Below(4) == 0) maker_.Close(Below(4));
    const v1::InsertBlock block = maker_.Finish();
    ASSERT_OK(Insert(*table_, joined_.writer(), block));
    if (Below(4) == 0) {  // The acknowledgement was lost.
      table_->LeaveWriter(joined_.writer(), nullptr);
      ASSERT_EQ(Join(*table_, joined_).stored_blocks(), block.sequence());
      ASSERT_OK(Insert(*table_, joined_.writer(), block));
    }

    const v1::TableStatistics statistics = table_->Describe().statistics();
    ASSERT_EQ(statistics.inserted_items(), first_key_ + items_.size());
    if (Is(v1::SELECTOR_FIFO)) return;
    const int64_t most = std::min(std::ssize(items_), spec_.capacity_items());
    ASSERT_LE(statistics.bytes(), spec_.capacity_bytes());
    ASSERT_LE(statistics.items(), most);
    // It evicts no more than it must. One eviction frees less than two windows.
    ASSERT_TRUE(statistics.items() == most || statistics.bytes() > spec_.capacity_bytes() - 2000);
    DropOldest(std::ssize(items_) - statistics.items());
  }

  void UpdatePriority() {
    const uint64_t key = first_key_ - 2 + Below(std::ssize(items_) + 4);
    const auto priority = static_cast<float>(Below(9));
    ASSERT_OK(table_->UpdatePriorities(Update(joined_.boot(), key, priority)));
    if (key - first_key_ < items_.size()) items_[key - first_key_].mass = priority;
  }

  void Sample() {
    const int count = 1 + Below(6);
    const v1::SampleResponse response = Must(table_->Sample(count, nullptr));
    ASSERT_EQ(response.has_batch(), std::ssize(items_) >= (Is(v1::SELECTOR_FIFO) ? count : 1));
    if (!response.has_batch()) return;
    const v1::SampledBatch& batch = response.batch();
    double total = 0;
    for (const Item& item : items_) total += item.mass;
    const bool by_mass = Is(v1::SELECTOR_PRIORITIZED) && total > 0;
    const std::vector<Tag> tags = Must(UnpackAndCheck(spec_, batch));
    for (int i = 0; i < count; ++i) {
      const uint64_t index = batch.keys(i) - first_key_;
      ASSERT_LT(index, items_.size());
      EXPECT_EQ(tags[i], items_[index].tag);
      EXPECT_DOUBLE_EQ(batch.probabilities(i), by_mass ? items_[index].mass / total : 1.0 / items_.size());
      EXPECT_GE(batch.probabilities(i), batch.least_probability());
      EXPECT_TRUE(!Is(v1::SELECTOR_FIFO) || index == i);
    }
    EXPECT_GT(batch.least_probability(), 0);
    if (Is(v1::SELECTOR_FIFO)) DropOldest(count);
  }

  void DropOldest(int64_t count) {
    items_.erase(items_.begin(), items_.begin() + count);
    first_key_ += count;
  }

  std::mt19937_64 random_;
  const v1::TableSpec spec_;
  const std::unique_ptr<Table> table_;
  const v1::InsertResponse joined_;
  BlockMaker maker_;
  std::deque<Item> items_;
  uint64_t first_key_ = 0;
};

TEST(TableModel, AgreesOnRandomCalls) {
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Trial(seed).Run();
  }
}

}  // namespace
}  // namespace reprise::replay
