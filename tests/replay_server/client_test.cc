// The client against shards in this process, over real sockets.
#include <algorithm>
#include <atomic>
#include <limits>
#include <thread>

#include "absl/strings/match.h"
#include "common/process/private_folder.h"
#include "replay_server/service/server.h"
#include "tests/replay_server/remote_client.h"

namespace reprise::replay {
namespace {

using ::absl::StatusCode;
using ::testing::Each;
using ::testing::ElementsAre;

class ClientTest : public ::testing::Test {
 protected:
  void Start(const v1::TableSpec& spec, int shards = 1) {
    spec_ = spec;
    for (int shard = 0; shard < shards; ++shard) {
      addresses_.push_back(folder_->SocketAddress(std::to_string(servers_.size())));
      servers_.push_back(Must(Server::Start(addresses_.back())));
      ASSERT_OK(CreateTable(addresses_.back(), spec, kLong));
    }
  }
  std::unique_ptr<Writer> NewWriter(WriterOptions options = {}) {
    options.addresses = addresses_;
    options.table = "test";
    return Must(Writer::Connect(options));
  }
  std::unique_ptr<Sampler> NewSampler(SamplerOptions options) {
    options.addresses = addresses_;
    options.table = "test";
    return Must(Sampler::Connect(options));
  }
  float FirstWeight(const Batch& batch) {
    return *reinterpret_cast<float*>(batch.memory.get() + BatchLayout::Of(spec_, std::ssize(batch.keys.items)).weights);
  }

  std::unique_ptr<PrivateFolder> folder_ = Must(PrivateFolder::Create());
  v1::TableSpec spec_;
  std::vector<std::string> addresses_;
  std::vector<std::unique_ptr<Server>> servers_;
};

class CompressionTest : public ClientTest, public ::testing::WithParamInterface<bool> {};
INSTANTIATE_TEST_SUITE_P(, CompressionTest, ::testing::Bool());

TEST_P(CompressionTest, EightWritersKeepTheirWindowsWholeAndTheRatioHolds) {
  v1::TableSpec spec = TestTable(12, v1::SELECTOR_PRIORITIZED, GetParam());
  spec.set_capacity_items(160);
  SetLimiter(spec, 10, 2, 0);
  Start(spec, 2);
  std::atomic<int> writing = 8;
  std::vector<std::jthread> threads;
  for (int index = 0; index < 8; ++index) {
    threads.emplace_back([&, index] {
      const auto writer = NewWriter({.first_shard = index, .block_items = 7});
      std::vector<Tape> tapes;
      for (int i = 0; i < 4; ++i) tapes.emplace_back(*writer, index * 4 + i, 12);
      for (int item = 0; item < 400; ++item) {
        tapes[item % 4].Add(item % 15);
        EXPECT_OK(writer->WaitForRoom(kLong));
      }
      EXPECT_OK(writer->Flush(kLong));
      --writing;
    });
  }
  const auto sampler = NewSampler({.batch_items = 16, .threads = 3});
  while (writing > 0) {
    const absl::StatusOr<Batch> batch = sampler->Next(kShort);
    if (absl::IsDeadlineExceeded(batch.status())) continue;
    CheckWindows(spec, 16, Must(batch).memory.get());
    EXPECT_OK(sampler->UpdatePriorities(batch->keys, std::vector<float>(16, 0.5)));
  }
  for (const std::string& address : addresses_) {
    EXPECT_EQ(Statistics(address).inserted_items(), 1600);
    EXPECT_EQ(Statistics(address).items(), 160);
    EXPECT_NEAR(Statistics(address).sampled_items(), 2 * (1600 - 10), 16);
  }
}

TEST_P(CompressionTest, LargeBatchesArriveInTheCallersMemoryWhichIsReused) {
  Start(TestTable(500, v1::SELECTOR_UNIFORM, GetParam()));
  const auto writer = NewWriter();
  Tape tape(*writer, 1, 500);
  for (int item = 0; item < 200; ++item) tape.Add(170);
  ASSERT_OK(writer->Flush(kLong));
  std::atomic<int> allocations = 0;
  auto sampler = NewSampler({.batch_items = 130, .prefetch_batches = 1, .threads = 2, .allocate = [&](int64_t bytes) {
                               ++allocations;
                               const auto memory = std::make_shared<std::vector<std::byte>>(bytes);
                               return std::shared_ptr<std::byte>(memory, memory->data());
                             }});
  for (int i = 0; i < 5; ++i) NextTags(*sampler, spec_);
  const Batch last = Must(sampler->Next(kLong));
  sampler.reset();
  CheckWindows(spec_, 130, last.memory.get());
  EXPECT_THAT(allocations.load(), ::testing::AnyOf(1, 2));
}

TEST_P(CompressionTest, OneWriterFillsTwoDeclaredTablesAlsoAfterARestart) {
  std::vector<v1::TableSpec> specs = {TestTable(2, v1::SELECTOR_FIFO, GetParam()),
                                      TestTable(30, v1::SELECTOR_FIFO, GetParam())};
  specs[1].set_name("long");
  ServerOptions options{.address = folder_->SocketAddress("shard"), .tables = specs};
  for (v1::TableSpec& declared : options.tables) {
    declared.clear_row_columns();
    declared.clear_item_columns();
    declared.clear_window_rows();
  }
  auto server = Must(Server::Start(options));
  EXPECT_THAT(Sampler::Connect({.addresses = {options.address}, .table = "long", .connect_timeout = {}}).status(),
              IsError(StatusCode::kNotFound, "no columns yet"));
  const auto writer = Must(MultiTableWriter::Connect({.addresses = {options.address}}, specs));
  const int stream = writer->OpenStream();
  Tag tag;
  for (int life = 0; life < 2; ++life) {
    std::vector<Tag> written[2];
    for (int step = 0; step < 100; ++step) {
      tag.end_step += 1 + step % 7;
      writer->Append(stream, 1 + step % 7, Rows(tag, 1 + step % 7).columns());
      for (int table = 0; table < 2; ++table) {
        if (tag.end_step < specs[table].window_rows() || step % (2 + table) != 0) continue;
        ASSERT_OK(writer->AddItemTo(table, stream, {&tag}));
        written[table].push_back(tag);
      }
    }
    ASSERT_OK(writer->Flush(kLong));
    for (int table = 0; table < 2; ++table) {
      const auto sampler = Must(Sampler::Connect(
          {.addresses = {options.address}, .table = specs[table].name(), .batch_items = std::ssize(written[table])}));
      EXPECT_EQ(NextTags(*sampler, specs[table]), written[table]);
    }
    ASSERT_OK(writer->AddItem(stream, {&tag}));  // It is dropped, and shows the writer that the shard is new.
    server.reset();
    server = Must(Server::Start(options));
    ASSERT_OK(writer->Flush(kLong));
  }
}

TEST_F(ClientTest, ListsTablesAndDeletesItems) {
  Start(TestTable(1));
  const auto writer = NewWriter();
  Tape tape(*writer, 0, 1);
  for (int item = 0; item < 5; ++item) tape.Add();
  ASSERT_OK(writer->Flush(kLong));
  v1::DeleteItemsRequest request;
  request.set_table("test");
  request.set_boot(Statistics(addresses_[0]).boot());
  request.add_keys(3);
  EXPECT_EQ(Must(DeleteItems(addresses_[0], request, kLong)), 1);
  const v1::ListTablesResponse list = Must(ListTables(addresses_[0], kLong));
  ASSERT_EQ(list.tables_size(), 1);
  EXPECT_EQ(list.tables(0).statistics().items(), 4);

  request.set_table(std::string(100'000, '\n'));  // Its echo must not cost the error its code.
  absl::Status status;
  EXPECT_TRUE(
      Eventually([&] { return !absl::IsDeadlineExceeded(status = DeleteItems(addresses_[0], request, {}).status()); }));
  EXPECT_THAT(status, IsError(StatusCode::kNotFound, "there is no table"));
  EXPECT_THAT(Snapshot(addresses_[0], kLong).status(), IsError(StatusCode::kFailedPrecondition, "snapshot folder"));
}

TEST_F(ClientTest, AFullFifoTableHoldsTheWriterBackAndLosesNothing) {
  v1::TableSpec spec = TestTable(3, v1::SELECTOR_FIFO);
  spec.set_capacity_items(4);
  Start(spec);
  EXPECT_THAT(Sampler::Connect({.addresses = addresses_, .table = "test", .batch_items = 5}).status(),
              IsError(StatusCode::kInvalidArgument, "batch_items must be 1 to 4"));
  const auto writer = NewWriter({.block_items = 1});
  Tape tape(*writer, 0, 3);
  std::vector<Tag> written;
  for (int item = 0; item < 20; ++item) written.push_back(tape.Add(2));
  EXPECT_THAT(writer->WaitForRoom(kShort), IsError(StatusCode::kDeadlineExceeded, "holding inserts back"));
  std::jthread flush([&] { EXPECT_OK(writer->Flush(kLong)); });
  const auto sampler = NewSampler({.batch_items = 4});
  std::vector<Tag> read;
  for (int i = 0; i < 5; ++i) std::ranges::copy(NextTags(*sampler, spec), std::back_inserter(read));
  EXPECT_EQ(read, written);
}

TEST_F(ClientTest, ABlockIsSentByAgeAndAWaitingSamplerSaysWhy) {
  v1::TableSpec spec = TestTable(2);
  SetLimiter(spec, 10, 0, 0);
  Start(spec);
  const auto sampler = NewSampler({.batch_items = 1});
  const auto writer = NewWriter();
  Tape tape(*writer, 0, 2);
  for (int item = 0; item < 3; ++item) tape.Add();
  EXPECT_TRUE(Eventually([&] {
    EXPECT_OK(writer->WaitForRoom(kLong));
    return ::testing::Value(sampler->Next(kShort).status(), IsError(StatusCode::kDeadlineExceeded, "waits for 7 more"));
  }));
}

TEST_F(ClientTest, PrioritiesReachTheShard) {
  Start(TestTable(1));
  const auto writer = NewWriter();
  Tape tape(*writer, 0, 1);
  tape.Add();
  const Tag kept = tape.Add();
  ASSERT_OK(writer->Flush(kLong));
  const auto sampler = NewSampler({.batch_items = 40});
  const BatchKeys keys{.boot = Must(sampler->Next(kLong)).keys.boot, .items = {0}};
  EXPECT_THAT(sampler->UpdatePriorities(keys, {std::numeric_limits<float>::quiet_NaN()}),
              IsError(StatusCode::kInvalidArgument, "finite"));
  ASSERT_OK(sampler->UpdatePriorities(keys, {0}));
  NextTags(*sampler, spec_);  // It was asked for before the update.
  EXPECT_THAT(NextTags(*sampler, spec_), Each(kept));
  EXPECT_EQ(FirstWeight(Must(sampler->Next(kLong))), 1);
}

TEST_F(ClientTest, BlockedCallsEndWithTheShard) {
  v1::TableSpec spec = TestTable(1, v1::SELECTOR_FIFO);
  spec.set_capacity_items(1);
  Start(spec, 2);
  const auto writer = NewWriter({.connect_timeout = absl::Seconds(1), .block_items = 1});
  const auto sampler = NewSampler({.connect_timeout = absl::Seconds(1), .batch_items = 1, .prefetch_batches = 1});
  Tape tape(*writer, 0, 1);
  for (int item = 0; item < 9; ++item) tape.Add();
  ASSERT_EQ(writer->Flush(kShort).code(), StatusCode::kDeadlineExceeded);
  servers_.clear();
  EXPECT_THAT(writer->Flush(kLong), IsError(StatusCode::kUnavailable, addresses_[0]));
  absl::Status status;
  while (status.ok()) status = sampler->Next(kLong).status();
  EXPECT_THAT(status, IsError(StatusCode::kUnavailable, "replay shard"));
}

TEST_F(ClientTest, WeightsAreTrueAcrossShards) {
  Start(TestTable(1), 2);
  const auto writer = NewWriter();
  Tape first(*writer, 0, 1);
  Tape second(*writer, 1, 1);
  first.Add(1, 1);
  first.Add(1, 1);
  second.Add(1, 8);
  ASSERT_OK(writer->Flush(kLong));
  const auto sampler = NewSampler({.batch_items = 1, .importance_exponent = 1, .prefetch_batches = 0});
  for (int round = 0; round < 3; ++round) {
    EXPECT_EQ(FirstWeight(Must(sampler->Next(kLong))), 1);
    EXPECT_EQ(FirstWeight(Must(sampler->Next(kLong))), 0.5);
  }
}

TEST_F(ClientTest, WithoutPrefetchTheSameCallsGiveTheSameBatches) {
  const auto run = [&] {
    addresses_.clear();
    v1::TableSpec spec = TestTable(2);
    SetLimiter(spec, 3, 2, 4);
    Start(spec, 3);
    const auto writer = NewWriter({.block_age = absl::InfiniteDuration()});
    const auto sampler = NewSampler({.batch_items = 3, .prefetch_batches = 0});
    std::vector<Tape> tapes;
    for (int i = 0; i < 4; ++i) tapes.emplace_back(*writer, i, 2);
    std::vector<Tag> drawn;
    for (int round = 0; round < 20; ++round) {
      for (Tape& tape : tapes) tape.Add();
      EXPECT_OK(writer->Flush(kLong));
      for (auto batch = sampler->Next({}); batch.ok(); batch = sampler->Next({})) {
        std::ranges::copy(CheckWindows(spec, 3, batch->memory.get()), std::back_inserter(drawn));
        EXPECT_OK(sampler->UpdatePriorities(batch->keys, {1, 0.1, static_cast<float>(round)}));
      }
    }
    return drawn;
  };
  const std::vector<Tag> drawn = run();
  EXPECT_GE(drawn.size(), 2 * (80 - 9));
  EXPECT_EQ(drawn, run());
}

TEST_F(ClientTest, BothSidesCarryOnAfterAShardRestarts) {
  Start(TestTable(6, v1::SELECTOR_FIFO));
  const auto writer = NewWriter();
  const auto sampler = NewSampler({.batch_items = 1});
  Tape tape(*writer, 0, 6);
  const Tag first = tape.Add();
  ASSERT_OK(writer->Flush(kLong));
  EXPECT_THAT(NextTags(*sampler, spec_), ElementsAre(first));

  tape.Add(2);  // It needs rows that go with the shard.
  servers_[0].reset();
  EXPECT_TRUE(Eventually([&] { return !absl::StrContains(writer->Flush(kShort).message(), "holding inserts back"); }));
  const Tag meanwhile = tape.Add(2);
  EXPECT_EQ(writer->Flush(kShort).code(), StatusCode::kDeadlineExceeded);
  servers_[0] = Must(Server::Start(addresses_[0]));
  ASSERT_OK(CreateTable(addresses_[0], spec_, kLong));
  ASSERT_OK(writer->Flush(kLong));
  EXPECT_EQ(writer->dropped_items(), 1);
  const Tag after = tape.Add(2);
  ASSERT_OK(writer->Flush(kLong));
  EXPECT_THAT(NextTags(*sampler, spec_), ElementsAre(meanwhile));
  EXPECT_THAT(NextTags(*sampler, spec_), ElementsAre(after));
}

TEST_F(ClientTest, MistakesGetClearErrors) {
  Start(TestTable(3));
  EXPECT_THAT(Writer::Connect({.addresses = addresses_, .table = "other", .connect_timeout = kShort}).status(),
              IsError(StatusCode::kNotFound, "no table 'other'"));
  EXPECT_THAT(CreateTable(folder_->SocketAddress("nobody"), spec_, kShort),
              IsError(StatusCode::kUnavailable, "nobody"));
  EXPECT_THAT(CreateTable(addresses_[0], TestTable(4), kLong), IsError(StatusCode::kFailedPrecondition, "of 4 rows"));
  v1::TableSpec other = spec_;
  other.mutable_row_columns(0)->mutable_tensor()->add_shape(2);
  EXPECT_THAT(MultiTableWriter::Connect({.addresses = addresses_}, {other}).status(),
              IsError(StatusCode::kFailedPrecondition, "row column"));
  const auto writer = NewWriter();
  const Tag tag;
  EXPECT_THAT(writer->AddItem(writer->OpenStream(), {&tag}), IsError(StatusCode::kFailedPrecondition, "needs 3 rows"));
  EXPECT_THAT(writer->AddItem(writer->OpenStream(), {&tag}, -1), IsError(StatusCode::kInvalidArgument, "priority"));
  Start(TestTable(4));
  EXPECT_THAT(Sampler::Connect({.addresses = addresses_, .table = "test"}).status(),
              IsError(StatusCode::kFailedPrecondition, addresses_[1]));
}

}  // namespace
}  // namespace reprise::replay
