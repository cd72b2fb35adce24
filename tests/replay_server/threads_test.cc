// What the thread sanitizer is for. A lost wake-up shows as a test that never ends.
#include <atomic>
#include <latch>
#include <set>
#include <thread>

#include "replay_server/sync/mailbox.h"
#include "replay_server/sync/stepper.h"
#include "replay_server/sync/worker_pool.h"
#include "tests/replay_server/direct_client.h"

namespace reprise::replay {
namespace {

class Bell : public Stepper {
 public:
  void Wait() {
    mailbox_.Wait(absl::InfiniteDuration());
    mailbox_.TakeAll();
  }

 private:
  void Step() override { mailbox_.Wake(); }
  Mailbox<int> mailbox_;
};

constexpr int kWriters = 4;
constexpr int kItemsPerWriter = 300;
constexpr int kBatchItems = 3;

void Write(Table& table, const v1::TableSpec& spec, int stream) {
  const auto bell = std::make_shared<Bell>();
  const uint64_t writer = Join(table).writer();
  BlockMaker maker(spec);
  for (int item = 0; item < kItemsPerWriter; ++item) {
    maker.Add(stream, 2);
    const v1::InsertBlock block = maker.Finish();
    while (absl::IsUnavailable(Insert(table, writer, block, bell))) bell->Wait();
  }
  table.LeaveWriter(writer, bell);
}

void Read(Table& table, const v1::TableSpec& spec, int items, Mailbox<Tag>& seen) {
  const auto bell = std::make_shared<Bell>();
  ASSERT_OK(JoinSampler(table, kBatchItems));
  while (items > 0) {
    const v1::SampleResponse response = Must(table.Sample(kBatchItems, bell));
    if (!response.has_batch()) {
      bell->Wait();
      continue;
    }
    for (const Tag& tag : Must(UnpackAndCheck(spec, response.batch()))) seen.Put(tag);
    ASSERT_OK(table.UpdatePriorities(Update(response.batch().boot(), response.batch().keys(0), 2)));
    items -= kBatchItems;
  }
  table.LeaveSampler(kBatchItems, bell);
}

// Two samplers take as many items as the writers insert.
std::vector<Tag> Exchange(v1::TableSpec spec) {
  spec.set_capacity_items(5);
  const std::unique_ptr<Table> table = Must(Table::Create(spec));
  Mailbox<Tag> seen;
  {
    std::vector<std::jthread> threads;
    for (int i = 0; i < kWriters; ++i) threads.emplace_back([&, i] { Write(*table, spec, i); });
    for (int i = 0; i < 2; ++i) threads.emplace_back([&] { Read(*table, spec, kWriters * kItemsPerWriter / 2, seen); });
  }
  EXPECT_EQ(table->Describe().statistics().inserted_items(), kWriters * kItemsPerWriter);
  return seen.TakeAll();
}

TEST(Threads, AFifoTableGivesEachItemOnce) {
  const std::vector<Tag> tags = Exchange(TestTable(5, v1::SELECTOR_FIFO, /*compressed=*/true));
  EXPECT_EQ(std::set(tags.begin(), tags.end()).size(), kWriters * kItemsPerWriter);
}

TEST(Threads, BothSidesFinishUnderALimiterWithNoSlack) {
  v1::TableSpec spec = TestTable(5);
  SetLimiter(spec, 0, 1, 0);
  EXPECT_EQ(Exchange(spec).size(), kWriters * kItemsPerWriter);
}

TEST(Threads, AStepperRunsAloneAndMissesNoWake) {
  struct Collector : Stepper {
    void Step() override { collected += offered.exchange(0); }
    std::atomic<int> offered = 0;
    int collected = 0;
  } collector;
  constexpr int kTasks = 20'000;
  std::latch done(kTasks);
  WorkerPool pool(4);
  for (int task = 0; task < kTasks; ++task) {
    pool.Add([&] {
      ++collector.offered;
      collector.Wake();
      done.count_down();
    });
  }
  done.wait();
  EXPECT_EQ(collector.collected, kTasks);
}

}  // namespace
}  // namespace reprise::replay
