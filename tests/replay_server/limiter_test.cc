#include "replay_server/table/limiter.h"

#include <deque>
#include <random>
#include <tuple>

#include "tests/replay_server/direct_client.h"

namespace reprise::replay {
namespace {

TEST(Limiter, SaysHowManyInsertsASampleWaitsFor) {
  v1::TableSpec spec;
  SetLimiter(spec, 10, 2, 4);
  Limiter limiter(spec.limiter(), 3);
  EXPECT_EQ(limiter.InsertsWanted(), 7);
  limiter.Inserted(9);
  EXPECT_TRUE(limiter.AdmitsInsert());
  limiter.Inserted(1);
  EXPECT_FALSE(limiter.AdmitsInsert());
  EXPECT_EQ(limiter.InsertsWanted(), 0);
  limiter.Sampled(21);
  EXPECT_EQ(limiter.InsertsWanted(), 6);
}

struct ShardUnderTest {
  explicit ShardUnderTest(const v1::TableSpec& spec)
      : table(Must(Table::Create(spec))), writer(Join(*table).writer()), maker(spec) {}

  std::unique_ptr<Table> table;
  uint64_t writer;
  BlockMaker maker;
};

// One writer goes round the shards, and stops at any that holds it back. One sampler takes from any that is ready.
void ExpectProgress(const v1::TableSpec& spec, int shard_count, int block_items, int batch_items) {
  std::deque<ShardUnderTest> shards;
  for (int i = 0; i < shard_count; ++i) {
    const absl::Status joined = JoinSampler(*shards.emplace_back(spec).table, batch_items);
    ASSERT_EQ(joined.ok(), spec.selector() != v1::SELECTOR_FIFO || batch_items <= spec.capacity_items());
    if (!joined.ok()) return;
  }
  int blocks = 0;
  const auto insert = [&] {
    ShardUnderTest& shard = shards[blocks % shard_count];
    if (shard.table->Describe().statistics().inserts_blocked()) return false;
    for (int i = 0; i < block_items; ++i) shard.maker.Add(0);
    EXPECT_OK(Insert(*shard.table, shard.writer, shard.maker.Finish()));
    return ++blocks > 0;
  };
  const auto sample = [&] {
    return std::ranges::any_of(
        shards, [&](auto& shard) { return Must(shard.table->Sample(batch_items, nullptr)).has_batch(); });
  };
  std::minstd_rand random(block_items * 10 + batch_items);
  for (int step = 0; step < 40; ++step) ASSERT_TRUE(random() % 2 == 0 ? insert() || sample() : sample() || insert());

  const v1::LimiterSpec& limiter = spec.limiter();
  if (limiter.samples_per_insert() == 0) return;
  for (const ShardUnderTest& shard : shards) {
    const v1::TableStatistics totals = shard.table->Describe().statistics();
    const double earned = limiter.samples_per_insert() * static_cast<double>(totals.inserted_items());
    EXPECT_LE(totals.sampled_items(), earned + limiter.slack_items() + batch_items);
    EXPECT_GE(totals.sampled_items(),
              earned - limiter.slack_items() - limiter.samples_per_insert() * (block_items + limiter.min_items()));
  }
}

TEST(Limiter, NoSmallSettingBlocksBothSides) {
  for (const double ratio : {-1.0, 0.0, 0.25, 4.0}) {  // -1 stands for a FIFO table.
    for (const auto& [items, bytes, min_items] : {std::tuple{1, 9999, 0}, {1, 9999, 1}, {6, 9999, 6}, {9, 400, 9}}) {
      v1::TableSpec spec = TestTable(1, ratio < 0 ? v1::SELECTOR_FIFO : v1::SELECTOR_PRIORITIZED);
      spec.set_capacity_items(items);
      spec.set_capacity_bytes(bytes);
      for (const double slack : {0.0, 2.5}) {
        SetLimiter(spec, min_items, std::max(ratio, 0.0), slack);
        for (const int shards : {1, 2, 3}) {
          for (const auto& [block, batch] : {std::pair{1, 1}, {1, 5}, {7, 1}, {2, 3}, {7, 8}}) {
            SCOPED_TRACE(::testing::Message()
                         << spec.limiter().DebugString() << " " << items << " items, " << bytes << " bytes, " << shards
                         << " shards, block " << block << ", batch " << batch);
            ExpectProgress(spec, shards, block, batch);
          }
        }
      }
    }
  }
}

}  // namespace
}  // namespace reprise::replay
