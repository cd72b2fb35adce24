#include <csignal>

#include "common/process/private_folder.h"
#include "tests/replay_server/remote_client.h"
#include "tests/replay_server/shard_process.h"

namespace reprise::replay {
namespace {

using ::testing::HasSubstr;
using ::testing::Optional;
using ::testing::StartsWith;

TEST(Program, StopsCleanlyOnASignalWhileACallWaits) {
  for (const int signal : {SIGTERM, SIGINT}) {
    const ShardProcess shard;
    ASSERT_OK(CreateTable(shard.address(), TestTable(1), kLong));
    const auto sampler = Must(Sampler::Connect({.addresses = {shard.address()}, .table = "test"}));
    EXPECT_TRUE(absl::IsDeadlineExceeded(sampler->Next(kShort).status()));
    kill(shard.process().pid(), signal);
    EXPECT_THAT(shard.process().Wait(kLong), Optional(absl::OkStatus()));
  }
}

TEST(Program, AMistakeIsOneLineAndExitCodeOne) {
  const ShardProcess running;
  for (const std::vector<std::string>& arguments : {std::vector<std::string>{},
                                                    {"--bogus"},
                                                    {"no-such-file.yaml"},
                                                    {"--snapshot-seconds", "1"},
                                                    {"--snapshot-dir", "/dev/null/folder"},
                                                    {"--listen", running.address()},
                                                    {"--listen", "127.0.0.1:port"}}) {
    const ShardProcess shard(arguments);
    EXPECT_THAT(shard.first_line(), StartsWith("error: "));
    EXPECT_THAT(shard.process().Wait(kLong).value().message(), HasSubstr("code 1"));
  }
}

class RestartTest : public ::testing::Test {
 protected:
  RestartTest() { WriteFile(tables_, "tables: {test: {selector: prioritized, capacity_items: 20000}}"); }

  void Start(const std::string& snapshot_seconds = "0") {
    shard_.emplace(std::vector<std::string>{tables_, "--listen", "127.0.0.1:0", "--snapshot-dir", snapshots_,
                                            "--snapshot-seconds", snapshot_seconds});
    ASSERT_THAT(shard_->first_line(), StartsWith("listening on "));
  }
  std::unique_ptr<Writer> NewWriter() {
    return Must(MultiTableWriter::Connect({.addresses = {shard_->address()}}, {spec_}));
  }
  std::unique_ptr<Sampler> NewSampler() {
    return Must(Sampler::Connect({.addresses = {shard_->address()}, .table = "test", .prefetch_batches = 0}));
  }
  void Write(int items) {
    const auto writer = NewWriter();
    Tape tape(*writer, 0, spec_.window_rows());
    for (int item = 0; item < items; ++item) tape.Add(2);
    ASSERT_OK(writer->Flush(kLong));
  }
  absl::Status Stop(int signal) {
    kill(shard_->process().pid(), signal);
    return shard_->process().Wait(kLong).value();
  }

  v1::TableSpec spec_ = TestTable(4);
  std::unique_ptr<PrivateFolder> folder_ = Must(PrivateFolder::Create());
  std::filesystem::path tables_ = folder_->path() / "tables.yaml";
  std::filesystem::path snapshots_ = folder_->path() / "new" / "snapshots";
  std::optional<ShardProcess> shard_;
};

TEST_F(RestartTest, SavesWhenStoppedAndThenTakesNewLimits) {
  Start();
  Write(100);
  const BatchKeys old_keys = Must(NewSampler()->Next(kLong)).keys;
  ASSERT_OK(Stop(SIGTERM));

  Start();
  const auto sampler = NewSampler();
  ASSERT_OK(sampler->UpdatePriorities(old_keys, std::vector<float>(32, 100)));
  EXPECT_THAT(Must(sampler->Next(kLong)).probabilities, ::testing::Each(0.01));
  NextTags(*sampler, spec_);
  spec_.set_capacity_items(150);
  SetLimiter(spec_, 130, 0, 0);
  ASSERT_OK(CreateTable(shard_->address(), spec_, kLong));
  EXPECT_THAT(sampler->Next({}).status(), IsError(absl::StatusCode::kDeadlineExceeded, "waits for 30 more"));
  ASSERT_OK(Stop(SIGINT));

  WriteFile(tables_, "tables: {test: {selector: lifo, capacity_items: 5}}");
  const ShardProcess changed({tables_, "--listen", "127.0.0.1:0", "--snapshot-dir", snapshots_});
  EXPECT_THAT(changed.first_line(), HasSubstr("does not fit: table 'test' has the selector SELECTOR_PRIORITIZED"));
}

TEST_F(RestartTest, AKillAtAnyPointLeavesAWholeSnapshot) {
  int64_t saved_items = 0;
  for (int round = 0; round < 10; ++round) {
    Start("0.0001");  // It is nearly always saving.
    if (round > 0) {
      const v1::TableStatistics restored = Statistics(shard_->address());
      EXPECT_GE(restored.inserted_items(), saved_items);
      EXPECT_EQ(restored.items(), 20'000);
      NextTags(*NewSampler(), spec_);
    }
    Write(20'000);
    saved_items = Statistics(shard_->address()).inserted_items();
    EXPECT_EQ(Must(Snapshot(shard_->address(), kLong)).items(), 20'000);
    Write(100);
    absl::SleepFor(absl::Microseconds(700 * round));
    EXPECT_FALSE(Stop(SIGKILL).ok());
  }
}

TEST_F(RestartTest, SavesByItselfAndFailsIfItsLastSnapshotDoes) {
  Start("0.01");
  EXPECT_TRUE(Eventually([&] { return std::filesystem::exists(snapshots_ / "000001.snapshot"); }));
  std::filesystem::create_directory(snapshots_ / "000002.snapshot.partial");
  ASSERT_OK(Stop(SIGTERM));  // Nothing has changed.
  Start();
  Write(1);
  EXPECT_THAT(Stop(SIGTERM).message(), HasSubstr("code 1"));
}

}  // namespace
}  // namespace reprise::replay
