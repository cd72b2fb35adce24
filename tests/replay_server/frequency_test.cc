// How often each item is picked, through the real client and three shards of very different size and mass.
#include <cmath>
#include <map>

#include "common/process/private_folder.h"
#include "replay_server/service/server.h"
#include "tests/replay_server/direct_client.h"
#include "tests/replay_server/remote_client.h"

namespace reprise::replay {
namespace {

constexpr int kShardItems[] = {3, 20, 90};
constexpr int kBatchItems = 250;
constexpr int kBatchesPerShard = 200;
constexpr double kExponent = 0.7;

// Pearson's test, with Wilson and Hilferty's bound at five standard deviations.
void ExpectFits(const std::vector<double>& counts, const std::vector<double>& masses) {
  double draws = 0;
  double total = 0;
  for (const double count : counts) draws += count;
  for (const double mass : masses) total += mass;
  double statistic = 0;
  for (size_t i = 0; i < counts.size(); ++i) {
    const double expected = draws * masses[i] / total;
    statistic += std::pow(counts[i] - expected, 2) / expected;
  }
  const double freedom = static_cast<double>(counts.size()) - 1;
  EXPECT_LT(statistic, freedom * std::pow(1 - 2 / (9 * freedom) + 5 * std::sqrt(2 / (9 * freedom)), 3));
}

// All differ within a shard, in no order.
double Priority(int shard, int item) { return (1 + item * 37 % 101) * std::pow(10, -shard); }

class FrequencyTest : public ::testing::Test {
 protected:
  void Start(v1::Selector selector, int max_times_sampled) {
    spec_ = TestTable(1, selector);
    spec_.set_priority_exponent(kExponent);
    spec_.set_max_times_sampled(max_times_sampled);
    addresses_.clear();
    for (int shard = 0; shard < 3; ++shard) {
      spec_.set_seed(shard);
      addresses_.push_back(folder_->SocketAddress(std::to_string(servers_.size())));
      servers_.push_back(Must(Server::Start({.address = addresses_.back(), .tables = {spec_}})));
    }
    const auto writer = Must(Writer::Connect({.addresses = addresses_, .table = "test"}));
    for (int shard = 0; shard < 3; ++shard) {
      Tape tape(*writer, shard, 1);
      for (int item = 0; item < kShardItems[shard]; ++item) tape.Add(1, Priority(shard, item));
    }
    ASSERT_OK(writer->Flush(kLong));
  }
  std::unique_ptr<Sampler> NewSampler(int batch_items) {
    return Must(Sampler::Connect({.addresses = addresses_,
                                  .table = "test",
                                  .batch_items = batch_items,
                                  .importance_exponent = 1,
                                  .prefetch_batches = 0}));
  }

  std::unique_ptr<PrivateFolder> folder_ = Must(PrivateFolder::Create());
  v1::TableSpec spec_;
  std::vector<std::string> addresses_;
  std::vector<std::unique_ptr<Server>> servers_;
};

TEST_F(FrequencyTest, RandomSelectorsFollowTheirMassesAndTheWeightsEvenThemOut) {
  for (const v1::Selector selector : {v1::SELECTOR_UNIFORM, v1::SELECTOR_PRIORITIZED}) {
    for (const int limit : {0, 1'000'000}) {
      Start(selector, limit);
      const auto sampler = NewSampler(kBatchItems);
      std::vector<double> counts[3];
      std::map<std::pair<int, uint64_t>, double> weights;  // The latest of each item.
      for (int shard = 0; shard < 3; ++shard) counts[shard].resize(kShardItems[shard]);
      for (int i = 0; i < 3 * kBatchesPerShard; ++i) {
        const Batch batch = Must(sampler->Next(kLong));
        const auto* weight = reinterpret_cast<float*>(batch.memory.get() + BatchLayout::Of(spec_, kBatchItems).weights);
        for (const uint64_t key : batch.keys.items) {
          ++counts[batch.keys.shard].at(key);
          weights[{batch.keys.shard, key}] = *weight++;
        }
      }
      std::vector<double> all_counts, all_chances;
      for (int shard = 0; shard < 3; ++shard) {
        std::vector<double> masses;
        for (int item = 0; item < kShardItems[shard]; ++item) {
          masses.push_back(selector == v1::SELECTOR_UNIFORM ? 1 : std::pow(Priority(shard, item), kExponent));
          all_counts.push_back(counts[shard][item]);
          all_chances.push_back(1 / weights.at({shard, item}));
        }
        ExpectFits(counts[shard], masses);
      }
      ExpectFits(all_counts, all_chances);
    }
  }
}

TEST_F(FrequencyTest, OrderedSelectorsGiveEachShardsItemsInOrderAndEquallyOften) {
  for (const v1::Selector selector :
       {v1::SELECTOR_FIFO, v1::SELECTOR_LIFO, v1::SELECTOR_HIGHEST_PRIORITY, v1::SELECTOR_LOWEST_PRIORITY}) {
    Start(selector, 2);
    const auto sampler = NewSampler(2);
    std::vector<uint64_t> drawn[3];
    for (auto batch = sampler->Next({}); batch.ok(); batch = sampler->Next({})) {
      std::ranges::copy(batch->keys.items, std::back_inserter(drawn[batch->keys.shard]));
    }
    for (int shard = 0; shard < 3; ++shard) {
      std::vector<uint64_t> expected;
      for (int i = 0; i < 2 * kShardItems[shard]; ++i) expected.push_back(i / 2);
      if (UsesRanks(spec_)) std::ranges::sort(expected, {}, [&](uint64_t key) { return Priority(shard, key); });
      if (selector == v1::SELECTOR_LIFO || selector == v1::SELECTOR_HIGHEST_PRIORITY) std::ranges::reverse(expected);
      EXPECT_EQ(drawn[shard], expected);
    }
  }
}

TEST(Removers, RandomOnesFollowTheirMasses) {
  for (const v1::Selector remover : {v1::SELECTOR_UNIFORM, v1::SELECTOR_PRIORITIZED}) {
    v1::TableSpec spec = TestTable(1, v1::SELECTOR_FIFO);
    spec.set_remover(remover);
    spec.set_capacity_items(3);
    const std::unique_ptr<Table> table = Must(Table::Create(spec));
    const uint64_t writer = Join(*table).writer();
    BlockMaker maker(spec);
    std::vector<double> removed(4, 4000);
    for (int round = 0; round < 4000; ++round) {
      for (const double priority : {1, 2, 3, 4}) maker.Add(0, 1, priority);
      ASSERT_OK(Insert(*table, writer, maker.Finish()));
      const v1::SampleResponse left = Must(table->Sample(3, nullptr));
      for (const uint64_t key : left.batch().keys()) --removed[key % 4];
    }
    ExpectFits(removed, remover == v1::SELECTOR_UNIFORM ? std::vector<double>(4, 1) : std::vector<double>{1, 2, 3, 4});
  }
}

}  // namespace
}  // namespace reprise::replay
