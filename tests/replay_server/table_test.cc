#include "replay_server/table/table.h"

#include <cmath>
#include <functional>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include "tests/replay_server/direct_client.h"

namespace reprise::replay {
namespace {

using ::absl::StatusCode;
using ::testing::DoubleEq;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Pair;

class TableTest : public ::testing::Test {
 protected:
  void Start(const v1::TableSpec& spec) {
    spec_ = spec;
    table_ = Must(Table::Create(spec));
    joined_ = Join(*table_);
    maker_ = std::make_unique<BlockMaker>(spec);
  }
  absl::Status Send() { return Insert(*table_, joined_.writer(), maker_->Finish()); }
  void AddItems(const std::vector<std::optional<double>>& priorities) {
    for (const std::optional<double> priority : priorities) maker_->Add(0, 1, priority);
    ASSERT_OK(Send());
  }
  v1::SampledBatch Draw(int64_t items) { return Must(table_->Sample(items, nullptr)).batch(); }
  // Of the keys that many draws find.
  std::map<uint64_t, double> Masses() {
    const v1::SampledBatch batch = Draw(1000);
    std::map<uint64_t, double> masses;
    for (int i = 0; i < 1000; ++i) masses[batch.keys(i)] = batch.probabilities(i) * batch.table_mass();
    return masses;
  }
  v1::TableStatistics Statistics() { return table_->Describe().statistics(); }

  v1::TableSpec spec_;
  std::unique_ptr<Table> table_;
  v1::InsertResponse joined_;
  std::unique_ptr<BlockMaker> maker_;
};

TEST_F(TableTest, DrawsInProportionToMass) {
  v1::TableSpec spec = TestTable(2);
  spec.set_priority_exponent(0.5);
  Start(spec);
  AddItems({1, 0, 9, 36});
  std::vector<double> shares(4);
  const v1::SampledBatch batch = Draw(50'000);
  for (const uint64_t key : batch.keys()) shares[key] += 1 / 50'000.0;
  EXPECT_THAT(shares, ::testing::Pointwise(::testing::DoubleNear(0.01), {0.1, 0.0, 0.3, 0.6}));
  EXPECT_EQ(shares[1], 0);
  EXPECT_DOUBLE_EQ(batch.least_probability(), 0.1);
}

TEST_F(TableTest, DrawsUniformlyWhenEveryPriorityIsZero) {
  Start(TestTable(1));
  AddItems({0, 0});
  const v1::SampledBatch batch = Draw(100);
  EXPECT_THAT(batch.probabilities(), Each(0.5));
  EXPECT_EQ(batch.least_probability(), 0.5);
  AddItems({std::nullopt});
  EXPECT_THAT(Masses(), ElementsAre(Pair(2, 1)));
}

TEST_F(TableTest, GivesTheCurrentMaximumAndNotAnOldOne) {
  Start(TestTable(1));
  AddItems({100, 3});
  ASSERT_OK(table_->UpdatePriorities(Update(joined_.boot(), 0, 2)));
  AddItems({std::nullopt});
  EXPECT_THAT(Masses(), ElementsAre(Pair(0, DoubleEq(2)), Pair(1, DoubleEq(3)), Pair(2, DoubleEq(3))));
}

TEST_F(TableTest, ALateUpdateHitsNoOtherItem) {
  v1::TableSpec spec = TestTable(1);
  spec.set_capacity_items(1);
  Start(spec);
  AddItems({1});
  const v1::SampledBatch first = Draw(1);
  AddItems({1});
  ASSERT_OK(table_->UpdatePriorities(Update(first.boot(), first.keys(0), 100)));
  EXPECT_EQ(Draw(1).table_mass(), 1);

  Start(spec);
  AddItems({1});
  ASSERT_EQ(Draw(1).keys(0), first.keys(0));
  ASSERT_OK(table_->UpdatePriorities(Update(first.boot(), first.keys(0), 100)));
  EXPECT_EQ(Draw(1).table_mass(), 1);
}

TEST_F(TableTest, RefusesABadPriorityAndChangesNothing) {
  Start(TestTable(1));
  AddItems({1, 2});
  for (const float bad : {std::numeric_limits<float>::quiet_NaN(), std::numeric_limits<float>::infinity(), -1.0F}) {
    v1::PriorityUpdate update = Update(joined_.boot(), 0, 7);
    update.MergeFrom(Update(joined_.boot(), 1, bad));
    EXPECT_THAT(table_->UpdatePriorities(update), IsError(StatusCode::kInvalidArgument, "priority"));
    maker_->Add(0, 1, 5);
    maker_->Add(0, 1, bad);
    EXPECT_THAT(Send(), IsError(StatusCode::kInvalidArgument, "priority"));
  }
  EXPECT_THAT(Masses(), ElementsAre(Pair(0, DoubleEq(1)), Pair(1, DoubleEq(2))));
}

TEST_F(TableTest, RefusesAMalformedBlockAndChangesNothing) {
  Start(TestTable(3, v1::SELECTOR_UNIFORM, /*compressed=*/true));
  maker_->Add(0, 3, 1);
  maker_->Add(0, 2);
  const v1::InsertBlock good = maker_->Finish();
  const std::vector<std::pair<std::string, std::function<void(v1::InsertBlock&)>>> faults = {
      {"expected block 1", [](auto& block) { block.set_sequence(2); }},
      {"expected block 1", [](auto& block) { block.set_sequence(0); }},
      {"run_rows", [](auto& block) { block.add_streams(0); }},
      {"more than the window", [](auto& block) { block.set_run_rows(0, 1U << 31); }},
      {"plain bytes", [](auto& block) { block.set_plain("short"); }},
      {"compressed_sizes", [](auto& block) { block.add_compressed_sizes(0); }},
      {"compressed bytes", [](auto& block) { block.set_compressed_sizes(0, ~0U); }},
      {"damaged", [](auto& block) { block.set_compressed(std::string(block.compressed().size(), '\xff')); }},
      {"priorities", [](auto& block) { block.add_priorities(1); }},
      {"for item 2", [](auto& block) { block.set_priority_items(0, 2); }},
      {"stream 9 starts with 2 rows", [](auto& block) { block.set_streams(1, 9); }},
  };
  for (const auto& [message, damage] : faults) {
    v1::InsertBlock block = good;
    damage(block);
    EXPECT_THAT(Insert(*table_, joined_.writer(), block), IsError(StatusCode::kInvalidArgument, message));
    EXPECT_EQ(Statistics().bytes(), 0);
  }
  EXPECT_OK(Insert(*table_, joined_.writer(), good));
}

TEST_F(TableTest, ADamagedBatchIsAnError) {
  Start(TestTable(3, v1::SELECTOR_UNIFORM, /*compressed=*/true));
  AddItems({1, 1, 1});
  const v1::SampledBatch good = Draw(5);
  ASSERT_OK(UnpackAndCheck(spec_, good).status());
  const std::vector<std::function<void(v1::SampledBatch&)>> faults = {
      [](auto& batch) { batch.set_compressed(std::string(batch.compressed().size(), '\xff')); },
      [](auto& batch) { batch.set_compressed(std::string(batch.compressed().size(), '\0')); },
      [](auto& batch) { batch.set_compressed_sizes(0, ~0U); },
      [](auto& batch) { batch.set_run_rows(0, ~0U); },
      [](auto& batch) { batch.set_run_rows(0, 0); },
      [](auto& batch) { batch.clear_run_rows(); },
      [](auto& batch) { batch.clear_plain(); },
      [](auto& batch) { batch.clear_probabilities(); },
  };
  for (const auto& damage : faults) {
    v1::SampledBatch batch = good;
    damage(batch);
    EXPECT_EQ(UnpackAndCheck(spec_, batch).status().code(), StatusCode::kDataLoss);
  }
}

TEST_F(TableTest, RefusesSettingsThatCannotWork) {
  const std::vector<std::pair<std::string, std::function<void(v1::TableSpec&)>>> faults = {
      {"window_rows", [](auto& spec) { spec.set_window_rows(0); }},
      {"an item's size", [](auto& spec) { spec.set_window_rows(1 << 24); }},
      {"selector", [](auto& spec) { spec.clear_selector(); }},
      {"priority_exponent", [](auto& spec) { spec.set_priority_exponent(std::nan("")); }},
      {"capacity_items", [](auto& spec) { spec.set_capacity_items(0); }},
      {"capacity_bytes", [](auto& spec) { spec.set_capacity_bytes(100); }},
      {"min_items", [](auto& spec) { SetLimiter(spec, spec.capacity_items() + 1, 0, 0); }},
      {"slack_items", [](auto& spec) { SetLimiter(spec, 0, 0, -1); }},
      {"FIFO", [](auto& spec) { SetLimiter(spec, 0, 2, 0); }},
      {"remover", [](auto& spec) { spec.set_remover(static_cast<v1::Selector>(9)); }},
      {"max_times_sampled", [](auto& spec) { spec.set_max_times_sampled(-1); }},
      {"takes no remover",
       [](auto& spec) {
         spec.mutable_limiter()->set_queue(true);
         spec.set_remover(v1::SELECTOR_LIFO);
       }},
      {"two columns", [](auto& spec) { spec.mutable_row_columns(0)->mutable_tensor()->set_name("step"); }},
  };
  for (const auto& [message, damage] : faults) {
    v1::TableSpec spec = TestTable(4, v1::SELECTOR_FIFO);
    damage(spec);
    EXPECT_THAT(Table::Create(spec).status(), IsError(StatusCode::kInvalidArgument, message));
  }
}

TEST_F(TableTest, KeepsItsItemsUnderNewSettings) {
  Start(TestTable(2));
  AddItems({1, 4, 16});
  EXPECT_THAT(table_->Reconfigure(TestTable(3)), IsError(StatusCode::kFailedPrecondition, "windows of 3 rows"));
  spec_.set_capacity_items(2);
  spec_.set_priority_exponent(0.5);
  ASSERT_OK(table_->Reconfigure(spec_));
  EXPECT_THAT(Masses(), ElementsAre(Pair(1, DoubleEq(2)), Pair(2, DoubleEq(4))));
}

TEST_F(TableTest, KeepsItsLimiterUnlessThatChanges) {
  v1::TableSpec spec = TestTable(1);
  SetLimiter(spec, 1, 1, 0);
  Start(spec);
  AddItems({1});
  Draw(5);
  spec.set_capacity_items(9);
  ASSERT_OK(table_->Reconfigure(spec));
  EXPECT_EQ(Statistics().inserts_wanted(), 5);
  SetLimiter(spec, 3, 1, 0);
  ASSERT_OK(table_->Reconfigure(spec));
  EXPECT_EQ(Statistics().inserts_wanted(), 2);
}

TEST_F(TableTest, FindsItsItemsAfterMostAreDeleted) {
  Start(TestTable(1, v1::SELECTOR_UNIFORM));
  AddItems(std::vector<std::optional<double>>(1000));
  v1::DeleteItemsRequest request;
  for (int key = 0; key < 1000; ++key) request.add_keys(key % 333 == 0 ? 5000 : key);
  EXPECT_EQ(Must(table_->Delete(request)), 0);
  request.set_boot(joined_.boot());
  EXPECT_EQ(Must(table_->Delete(request)), 996);
  request.add_keys(666);
  EXPECT_EQ(Must(table_->Delete(request)), 1);
  request.set_all(true);
  EXPECT_THAT(table_->Delete(request).status(), IsError(StatusCode::kInvalidArgument, "not both"));
  EXPECT_THAT(Masses(), ElementsAre(Pair(0, DoubleEq(1)), Pair(333, DoubleEq(1)), Pair(999, DoubleEq(1))));
}

TEST_F(TableTest, ABatchThatIsTooLargeSpendsNothing) {
  for (const v1::Selector selector : {v1::SELECTOR_FIFO, v1::SELECTOR_LIFO, v1::SELECTOR_PRIORITIZED}) {
    v1::TableSpec spec = TestTable(2000, selector, /*compressed=*/true);
    spec.mutable_row_columns(2)->set_compressed(true);
    spec.set_max_times_sampled(20'000);
    Start(spec);
    AddItems({1, 2, 3, 4});
    const std::vector<ListedItem> before = ListItems(*table_);
    EXPECT_THAT(table_->Sample(65'000, nullptr).status(), IsError(StatusCode::kResourceExhausted, "smaller batch"));
    EXPECT_EQ(ListItems(*table_), before);
    EXPECT_EQ(Draw(3).keys_size(), 3);
  }
}

TEST_F(TableTest, RefusesABlockThatWouldUnpackPastTheLimit) {
  Start(TestTable(1 << 20, v1::SELECTOR_UNIFORM, /*compressed=*/true));
  v1::InsertBlock block;
  block.mutable_streams()->Add(0);
  block.add_run_rows(1 << 20);
  for (int doubling = 0; doubling < 6; ++doubling) block.MergeFrom(v1::InsertBlock(block));
  EXPECT_THAT(Insert(*table_, joined_.writer(), block), IsError(StatusCode::kInvalidArgument, "would unpack to"));
}

TEST_F(TableTest, StoresEachRowOnce) {
  Start(TestTable(80));
  for (int item = 0; item < 100; ++item) maker_->Add(0, 8);
  ASSERT_OK(Send());
  EXPECT_EQ(Statistics().bytes(), (80 + 99 * 8) * kRowBytes + 100 * (sizeof(Tag) + kItemOverheadBytes));
}

TEST_F(TableTest, SaysWhenTheOpenStreamsAloneAreOverCapacity) {
  v1::TableSpec spec = TestTable(10);
  spec.set_capacity_bytes(30 * kRowBytes);
  Start(spec);
  for (int stream = 0; stream < 5; ++stream) maker_->Add(stream);
  ASSERT_OK(Send());
  maker_->Add(0);
  EXPECT_THAT(Send(), IsError(StatusCode::kResourceExhausted, "5 open streams"));
}

TEST_F(TableTest, RemembersABoundedNumberOfWritersThatLeft) {
  Start(TestTable(2));
  AddItems({1});
  table_->LeaveWriter(joined_.writer(), nullptr);
  EXPECT_EQ(Join(*table_, joined_).stored_blocks(), 1);
  table_->LeaveWriter(joined_.writer(), nullptr);
  for (size_t i = 0; i < Writers::kMaxAbsent; ++i) table_->LeaveWriter(Join(*table_).writer(), nullptr);
  EXPECT_EQ(Statistics().writers(), Writers::kMaxAbsent);
  EXPECT_EQ(Statistics().open_streams(), 0);
  EXPECT_NE(Join(*table_, joined_).writer(), joined_.writer());
}

TEST_F(TableTest, TheSameSeedGivesTheSameDraws) {
  const auto draws = [&](uint64_t seed) {
    v1::TableSpec spec = TestTable(1);
    spec.set_seed(seed);
    Start(spec);
    AddItems({1, 2, 3, 4});
    const v1::SampledBatch batch = Draw(50);
    return std::vector(batch.keys().begin(), batch.keys().end());
  };
  EXPECT_EQ(draws(1), draws(1));
  EXPECT_NE(draws(1), draws(2));
}

TEST(ItemRing, KeepsItsItemsWhileItGrowsPastMillions) {
  constexpr int kItems = 2'300'000;  // The tree gains a level at 2'097'152.
  ItemRing ring(TestTable(1));
  replay::Run window;
  for (int key = 0; key < kItems; ++key) ring.Push(&window, key % 4 == 0 ? 0 : 1);
  ring.SetPriority(ring.Find(kItems - 1).value(), 9);
  EXPECT_EQ(ring.Masses().total(), kItems / 4 * 3 + 8);
  EXPECT_EQ(ring.Key(ring.Masses().FindGreatest(0)), kItems - 1);
  EXPECT_EQ(ring.Key(ring.Masses().Find({1'500'000})[0]), 2'000'001);
}

}  // namespace
}  // namespace reprise::replay
