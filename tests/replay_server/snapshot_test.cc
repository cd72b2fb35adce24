#include "replay_server/snapshot/snapshot.h"

#include <future>
#include <set>
#include <sstream>
#include <thread>

#include "common/process/private_folder.h"
#include "replay_server/snapshot/snapshot_folder.h"
#include "tests/replay_server/shared_tables.h"

namespace reprise::replay {
namespace {

using ::absl::StatusCode;
using ::testing::ElementsAre;

class SnapshotTest : public ::testing::Test {
 protected:
  std::filesystem::path Path(std::string_view name) const { return folder_->path() / name; }
  absl::StatusOr<std::unique_ptr<SnapshotFolder>> Open(TableSet& tables) {
    return SnapshotFolder::Open(folder_->path(), absl::InfiniteDuration(), tables);
  }
  static absl::Status Save(SnapshotFolder& folder) {
    const auto saved = std::make_shared<std::promise<absl::Status>>();
    folder.Request([saved](const auto& response) { saved->set_value(response.status()); });
    return saved->get_future().get();
  }
  std::set<std::string> Files() const {
    std::set<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator(folder_->path()))
      names.insert(entry.path().filename());
    return names;
  }
  static std::set<SharedRows*> SharedRowsOf(const TableSet& tables) {
    std::set<SharedRows*> rows;
    for (const std::string name : {"test", "long"}) {
      Table& table = *Must(tables.Find(name));
      table.Freeze();
      table.ReadFrozen([&](const Item& item) {
        ForEachRun(table.format(), item.window, [&](replay::Run& run, int64_t) {
          if (run.shared) rows.insert(run.shared_rows());
        });
        return true;
      });
      table.Thaw();
    }
    return rows;
  }

  // Its items, totals and sharing, and then every batch up to where its limiter stops.
  static void ExpectExample(TableSet& restored) {
    TableSet original;
    FillExample(original, /*compressed=*/true);
    EXPECT_EQ(SharedRowsOf(restored).size(), SharedRowsOf(original).size());
    EXPECT_EQ(Must(restored.Describe("declared")).table().window_rows(), 3);
    for (const std::string name : {"test", "long", "queue"}) {
      Table& first = *Must(original.Find(name));
      Table& second = *Must(restored.Find(name));
      EXPECT_EQ(ListItems(second), ListItems(first));
      EXPECT_NE(second.Describe().statistics().boot(), first.Describe().statistics().boot());
      EXPECT_EQ(second.Describe().statistics().sampled_items(), first.Describe().statistics().sampled_items());
      ASSERT_OK(restored.Create(first.Describe().table()));
      for (bool drawn = true; drawn;) {
        const v1::SampleResponse expected = Must(first.Sample(2, nullptr));
        const v1::SampleResponse got = Must(second.Sample(2, nullptr));
        ASSERT_THAT(got.batch().keys(), ::testing::ElementsAreArray(expected.batch().keys()));
        EXPECT_EQ(got.inserts_wanted(), expected.inserts_wanted());
        drawn = got.has_batch();
      }
    }
  }

  std::unique_ptr<PrivateFolder> folder_ = Must(PrivateFolder::Create());
  TableSet tables_;
  TableSet restored_;
};

TEST_F(SnapshotTest, ComesBackWholeAlsoFromARestoredShard) {
  FillExample(tables_, /*compressed=*/true);
  ASSERT_OK(WriteSnapshot(tables_, Path("first")).status());
  const v1::SnapshotResponse saved = Must(WriteSnapshot(tables_, Path("first")));
  EXPECT_EQ(saved.bytes(), std::filesystem::file_size(Path("first")));
  EXPECT_EQ(saved.items(), 11 + 4 + 5);
  TableSet between;
  ASSERT_OK(ReadSnapshot(Path("first"), between));
  ASSERT_OK(WriteSnapshot(between, Path("second")).status());
  ASSERT_OK(ReadSnapshot(Path("second"), restored_));
  ExpectExample(restored_);
}

TEST_F(SnapshotTest, AStoredOneOfFormat1StillOpens) {
  ASSERT_OK(ReadSnapshot(REPRISE_STORED_SNAPSHOTS "/format-1/000001.snapshot", restored_));
  ExpectExample(restored_);
}

TEST_F(SnapshotTest, StoresEachRowOnceAndLeavesTransientTablesOut) {
  v1::TableSpec spec = TestTable(80);
  ASSERT_OK(tables_.Create(spec));
  Table& table = *Must(tables_.Find("test"));
  BlockMaker maker(spec);
  for (int item = 0; item < 4000; ++item) maker.Add(item % 3, 8);
  ASSERT_OK(Insert(table, Join(table).writer(), maker.Finish()));
  spec.set_name("transient");
  spec.set_transient(true);
  ASSERT_OK(tables_.Create(spec));

  const int64_t bytes = table.Describe().statistics().bytes();
  EXPECT_LT(Must(WriteSnapshot(tables_, Path("file"))).bytes(), bytes);
  ASSERT_OK(ReadSnapshot(Path("file"), restored_));
  EXPECT_EQ(Must(restored_.Describe("test")).statistics().bytes(), bytes);
  EXPECT_EQ(ListItems(*Must(restored_.Find("test"))), ListItems(table));
  EXPECT_EQ(restored_.List().size(), 1);
}

TEST_F(SnapshotTest, IsOneMomentOfATableThatKeepsTurningOver) {
  v1::TableSpec spec = TestTable(5);
  spec.set_capacity_items(8000);
  ASSERT_OK(tables_.Create(spec));
  Table& table = *Must(tables_.Find("test"));
  BlockMaker maker(spec);
  const uint64_t writer = Join(table).writer();
  const auto insert = [&] {
    for (int item = 0; item < 1000; ++item) maker.Add(0, 3);
    EXPECT_OK(Insert(table, writer, maker.Finish()));
  };
  for (int block = 0; block < 8; ++block) insert();
  {
    const std::jthread inserts([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) insert();
    });
    for (int round = 0; round < 3; ++round) ASSERT_OK(WriteSnapshot(tables_, Path("file")).status());
  }
  ASSERT_OK(ReadSnapshot(Path("file"), restored_));
  const std::vector<ListedItem> items = ListItems(*Must(restored_.Find("test")));
  ASSERT_EQ(items.size(), 8000);
  EXPECT_EQ(items[0].key + 8000, Must(restored_.Describe("test")).statistics().inserted_items());
  for (const ListedItem& item : items) ASSERT_EQ(item.tag.end_step, 5 + 3 * item.key);
}

TEST_F(SnapshotTest, EveryCutAndEveryChangedByteIsRefused) {
  FillExample(tables_, /*compressed=*/true);
  ASSERT_OK(WriteSnapshot(tables_, Path("file")).status());
  const std::string good = ReadFile(Path("file"));
  const auto read = [](const std::string& bytes) {
    std::istringstream stream(bytes);
    TableSet tables;
    return ReadSnapshot(stream, std::ssize(bytes), tables);
  };
  for (size_t at = 0; at < good.size(); at += at < 64 || at + 64 > good.size() ? 1 : 61) {
    std::string changed = good;
    changed[at] ^= 4;
    EXPECT_THAT(read(changed), at / 4 == 3 ? IsError(StatusCode::kFailedPrecondition, "format version")
                                           : IsError(StatusCode::kDataLoss, "cut or damaged"));
    EXPECT_EQ(read(good.substr(0, at)).code(), StatusCode::kDataLoss);
  }
  EXPECT_EQ(read(good + "x").code(), StatusCode::kDataLoss);
}

TEST_F(SnapshotTest, AFolderKeepsTwoAndRefusesADamagedOneByName) {
  {
    const auto folder = Must(Open(tables_));
    EXPECT_THAT(Open(restored_).status(), IsError(StatusCode::kFailedPrecondition, "another shard"));
    FillExample(tables_, /*compressed=*/true);
    for (int i = 0; i < 3; ++i) ASSERT_OK(Save(*folder));
    ASSERT_OK(folder->SaveChanges());
  }
  std::filesystem::resize_file(Path("000003.snapshot"), 5000);
  TableSet refused;
  const absl::Status status = Open(refused).status();
  EXPECT_THAT(status, IsError(StatusCode::kDataLoss, "cannot restore " + Path("000003.snapshot").string()));
  EXPECT_THAT(status, IsError(StatusCode::kDataLoss, "to start from " + Path("000002.snapshot").string()));
  EXPECT_THAT(Files(), ElementsAre("000002.snapshot", "000003.snapshot", "lock"));
  std::filesystem::rename(Path("000003.snapshot"), Path("000003.snapshot.damaged"));
  ASSERT_OK(Open(restored_).status());
  ExpectExample(restored_);
}

TEST_F(SnapshotTest, AFullDiskLosesNothing) {
  const auto folder = Must(Open(tables_));
  for (int i = 0; i < 2; ++i) ASSERT_OK(Save(*folder));
  FillExample(tables_, /*compressed=*/true);
  std::filesystem::create_symlink("/dev/full", Path("000003.snapshot.partial"));
  EXPECT_THAT(Save(*folder), IsError(StatusCode::kResourceExhausted, "000003.snapshot"));
  EXPECT_THAT(Files(), ElementsAre("000001.snapshot", "000002.snapshot", "lock"));
  ASSERT_OK(folder->SaveChanges());
  ASSERT_OK(ReadSnapshot(Path("000003.snapshot"), restored_));
  ExpectExample(restored_);
}

}  // namespace
}  // namespace reprise::replay
