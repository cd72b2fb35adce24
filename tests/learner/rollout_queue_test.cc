// Against shards in this process, over real sockets.
#include "learner/rollout_queue.h"

#include <map>
#include <string>
#include <vector>

#include "absl/time/clock.h"
#include "common/process/private_folder.h"
#include "replay_server/client/tables.h"
#include "replay_server/client/writer.h"
#include "replay_server/service/server.h"
#include "tests/replay_server/test_table.h"

namespace reprise::replay {
namespace {

constexpr absl::Duration kLong = absl::Seconds(60);
constexpr int kPeriod = 4;
constexpr int kBatch = 6;

// The parameter is the prefetch.
class RolloutQueueTest : public testing::TestWithParam<int> {
 protected:
  void Start(int piece_items, bool compressed = false) {
    table_ = TestTable(kPeriod + 1, v1::SELECTOR_FIFO, compressed);
    std::vector<std::string> addresses;
    for (const std::string name : {"0", "1"}) {
      addresses.push_back(folder_->SocketAddress(name));
      servers_.push_back(Must(Server::Start(addresses.back())));
      ASSERT_OK(CreateTable(addresses.back(), table_, kLong));
    }
    writer_ = Must(Writer::Connect({.addresses = addresses, .table = table_.name()}));
    for (int stream = 0; stream < 2; ++stream)
      writer_->Append(writer_->OpenStream(), 1, Rows({stream, 1}, 1).columns());
    const auto allocate = [](int64_t bytes) {
      const auto memory = std::make_shared<std::vector<std::byte>>(bytes);
      return std::shared_ptr<std::byte>(memory, memory->data());
    };
    queue_ = Must(RolloutQueue::Connect({.addresses = addresses,
                                         .table = table_.name(),
                                         .batch_items = kBatch,
                                         .prefetch_batches = GetParam(),
                                         .allocate = allocate},
                                        table_, piece_items));
  }

  // Each stream has a shard to itself.
  void Play(int stream, int rollouts) {
    while (rollouts-- > 0) {
      const Tag tag{stream, ++played_[stream] * kPeriod + 1};
      writer_->Append(stream, kPeriod, Rows(tag, kPeriod).columns());
      ASSERT_OK(writer_->AddItem(stream, {&tag}));
    }
    ASSERT_OK(writer_->Flush(kLong));
  }

  // Checks that its rollouts are whole, and follow those taken before.
  void TakeBatch() {
    for (const Tag& tag : CheckWindows(table_, kBatch, Must(queue_->Next(kLong)).memory.get())) {
      EXPECT_EQ(tag.end_step, ++taken_[tag.stream] * kPeriod + 1);
    }
  }

  void AwaitCount(int64_t count) {
    const absl::Time deadline = absl::Now() + kLong;
    while (Must(queue_->Count(count)) < count && absl::Now() < deadline) absl::SleepFor(absl::Milliseconds(1));
    EXPECT_EQ(Must(queue_->Count(count)), count);
  }

  const std::unique_ptr<PrivateFolder> folder_ = Must(PrivateFolder::Create());
  v1::TableSpec table_;
  std::vector<std::unique_ptr<Server>> servers_;
  std::unique_ptr<Writer> writer_;
  std::unique_ptr<RolloutQueue> queue_;
  // By stream.
  std::map<int64_t, int64_t> played_, taken_;
};

TEST_P(RolloutQueueTest, GathersEachRolloutOnceFromAnyMixOfShards) {
  Start(/*piece_items=*/1, /*compressed=*/true);
  for (int from_first = 0; from_first <= kBatch; ++from_first) {
    Play(0, from_first);
    Play(1, kBatch - from_first);
    TakeBatch();
  }
  EXPECT_EQ(taken_, played_);
  EXPECT_EQ(Must(queue_->Count(kBatch)), 0);
}

TEST_P(RolloutQueueTest, PiecesDivideTheBatch) {
  Start(/*piece_items=*/4);
  Play(0, 8);
  Play(1, 4);
  TakeBatch();
  TakeBatch();
  EXPECT_EQ(taken_, played_);
}

TEST_P(RolloutQueueTest, ATimeoutLosesNothing) {
  Start(/*piece_items=*/1);
  Play(0, 3);
  Play(1, 2);
  AwaitCount(5);
  EXPECT_TRUE(absl::IsDeadlineExceeded(queue_->Next(absl::Milliseconds(20)).status()));
  EXPECT_EQ(Must(queue_->Count(kBatch)), 5);
  Play(1, 1);
  TakeBatch();
  EXPECT_EQ(taken_, played_);
}

TEST_P(RolloutQueueTest, CountsNoFurtherThanAsked) {
  Start(/*piece_items=*/1);
  Play(0, 5 * kBatch);
  AwaitCount(2 * kBatch);
  for (int i = 0; i < 5; ++i) TakeBatch();
  EXPECT_EQ(taken_, played_);
}

// Lockstep decides by the count whether to update, so that must not depend on timing.
TEST_P(RolloutQueueTest, WithoutPrefetchCountsAllThatIsStored) {
  if (GetParam() > 0) GTEST_SKIP();
  Start(/*piece_items=*/1);
  Play(1, 3);
  EXPECT_EQ(Must(queue_->Count(kBatch)), 3);
  Play(0, 2);
  EXPECT_EQ(Must(queue_->Count(kBatch)), 5);
}

INSTANTIATE_TEST_SUITE_P(, RolloutQueueTest, testing::Values(0, 2));

}  // namespace
}  // namespace reprise::replay
