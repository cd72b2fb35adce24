// The memory of a real shard. No sanitizer preset runs this, since a sanitizer replaces the allocator.
#include "tests/replay_server/remote_client.h"
#include "tests/replay_server/shard_process.h"

namespace reprise::replay {
namespace {

// For gRPC's threads and buffers.
constexpr int64_t kMarginBytes = 12 << 20;

class MemoryTest : public ::testing::Test {
 protected:
  void Start(int window_rows, int64_t capacity_bytes) {
    v1::TableSpec spec = TestTable(window_rows);
    spec.set_capacity_bytes(capacity_bytes);
    ASSERT_OK(CreateTable(shard_.address(), spec, kLong));
    empty_bytes_ = shard_.MemoryBytes();
  }
  std::unique_ptr<Writer> NewWriter() {
    return Must(Writer::Connect({.addresses = {shard_.address()}, .table = "test", .block_bytes = 256 << 10}));
  }
  void Write(int window_rows, int period, int64_t items) {
    const auto writer = NewWriter();
    std::vector<Tape> tapes;
    for (int i = 0; i < 16; ++i) tapes.emplace_back(*writer, i, window_rows);
    for (int64_t item = 0; item < items; ++item) {
      tapes[item % 16].Add(period);
      ASSERT_OK(writer->WaitForRoom(kLong));
    }
    ASSERT_OK(writer->Flush(kLong));
  }
  int64_t Growth() const { return shard_.MemoryBytes() - empty_bytes_; }

  ShardProcess shard_;
  int64_t empty_bytes_ = 0;
};

TEST_F(MemoryTest, StaysWithinItsBudgetUnderTenTimesAsMuch) {
  constexpr int64_t kBudget = 64 << 20;
  Start(80, kBudget);
  Write(80, 40, 10 * kBudget / (40 * kRowBytes));
  EXPECT_NEAR(Statistics(shard_.address()).bytes(), kBudget, 100 * kRowBytes);
  EXPECT_LT(Growth(), kBudget + kMarginBytes);
}

TEST_F(MemoryTest, OneRowItemsCostLittleMoreThanTheirRows) {
  constexpr int64_t kItems = 1'000'000;
  Start(2, 1 << 30);
  Write(2, 1, kItems);
  EXPECT_LT(Growth(), kItems * (1.25 * (kRowBytes + sizeof(Tag)) + 64));
}

TEST_F(MemoryTest, TwoTablesKeepTheirRowsOnce) {
  constexpr int64_t kItems = 30'000;
  Start(80, 1 << 30);
  std::vector<v1::TableSpec> specs = {TestTable(80), TestTable(40)};
  specs[1].set_name("other");
  ASSERT_OK(CreateTable(shard_.address(), specs[1], kLong));
  const auto writer = Must(MultiTableWriter::Connect({.addresses = {shard_.address()}}, specs));
  Tape tape(*writer, 0, 80);
  for (int64_t item = 0; item < kItems; ++item) {
    const Tag tag = tape.Add(40);
    ASSERT_OK(writer->AddItemTo(1, 0, {&tag}));
    ASSERT_OK(writer->WaitForRoom(kLong));
  }
  ASSERT_OK(writer->Flush(kLong));
  EXPECT_LT(Growth(), kItems * (1.25 * 40 * kRowBytes + 2 * 64));
}

TEST_F(MemoryTest, IsFlatOverManyShortStreams) {
  Start(8, 1 << 20);
  const auto writer = NewWriter();
  for (int episode = 0; episode < 100'000; ++episode) {
    Tape tape(*writer, episode, 8);
    tape.Add();
    tape.Close();
    ASSERT_OK(writer->WaitForRoom(kLong));
  }
  ASSERT_OK(writer->Flush(kLong));
  EXPECT_EQ(Statistics(shard_.address()).open_streams(), 0);
  EXPECT_LT(Growth(), (1 << 20) + kMarginBytes);
}

TEST_F(MemoryTest, IsFlatOverManyConnections) {
  Start(40, 1 << 20);
  for (int connection = 0; connection < 1000; ++connection) Write(40, 1, 16);  // Each leaves its streams open.
  EXPECT_LT(Statistics(shard_.address()).writers(), 100);
  EXPECT_LT(Growth(), (1 << 20) + kMarginBytes);
}

}  // namespace
}  // namespace reprise::replay
