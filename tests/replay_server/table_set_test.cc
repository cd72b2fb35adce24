// Tables that share rows, and tables that are only declared.
#include <random>

#include "tests/replay_server/shared_tables.h"

namespace reprise::replay {
namespace {

using ::absl::StatusCode;
using ::testing::ElementsAre;

class TableSetTest : public ::testing::Test {
 protected:
  void Start() {
    for (const v1::TableSpec& spec : specs_) ASSERT_OK(tables_.Create(spec));
    writer_ = Must(JoinedWriter::Join(tables_, OpenAll(specs_)));
    maker_.emplace(specs_);
  }
  Table& At(int table) { return *Must(tables_.Find(specs_[table].name())); }
  std::vector<Tag> Tags(int table) {
    std::vector<Tag> tags;
    for (const ListedItem& item : ListItems(At(table))) tags.push_back(item.tag);
    return tags;
  }
  static v1::TableSpec Declared(v1::TableSpec spec) {
    spec.clear_row_columns();
    spec.clear_item_columns();
    return spec;
  }

  std::vector<v1::TableSpec> specs_ = PairOfTables(/*compressed=*/true);
  TableSet tables_;
  JoinedWriter writer_;
  std::optional<PairMaker> maker_;
};

TEST_F(TableSetTest, EachTableKeepsItsOwnWindowsOfTheSameRows) {
  specs_[0].set_capacity_items(5);
  specs_[1].set_capacity_items(40);
  Start();
  std::mt19937 random(0);
  std::vector<Tag> written[2];
  for (int block = 0; block < 100; ++block) {
    for (int i = 0; i < 5; ++i) {
      const int table = static_cast<int>(random() % 2);
      const int stream = static_cast<int>(random() % 3);
      written[table].push_back(maker_->Add(table, stream, random() % 12));
      if (std::ssize(written[table]) > specs_[table].capacity_items()) written[table].erase(written[table].begin());
    }
    ASSERT_OK(Insert(writer_, maker_->Finish()));
    ASSERT_EQ(Tags(0), written[0]);
    ASSERT_EQ(Tags(1), written[1]);
  }
}

TEST_F(TableSetTest, ABlockThatOneTableRefusesReachesNone) {
  Start();
  maker_->Add(0, 0);
  v1::InsertBlock block = maker_->Finish();
  block.set_item_tables(0, 2);
  EXPECT_THAT(Insert(writer_, block), IsError(StatusCode::kInvalidArgument, "for table 2"));
  block.set_item_tables(0, 1);
  block.set_plain(std::string(block.plain().size() + 8, 0));
  EXPECT_THAT(Insert(writer_, block), IsError(StatusCode::kInvalidArgument, "not with a window of 9"));
  block.clear_item_tables();
  EXPECT_THAT(Insert(writer_, block), IsError(StatusCode::kInvalidArgument, "item_tables"));
  for (const int table : {0, 1}) EXPECT_EQ(At(table).Describe().statistics().bytes(), 0);
}

TEST_F(TableSetTest, ABlockThatOnlyOneTableStoredIsCompletedAfterABreak) {
  specs_[1].mutable_limiter()->set_queue(true);
  specs_[1].set_capacity_items(1);
  Start();
  maker_->Add(1, 0);
  ASSERT_OK(Insert(writer_, maker_->Finish()));
  const Tag first = maker_->Add(0, 0);
  const Tag second = maker_->Add(1, 0);
  const v1::InsertBlock block = maker_->Finish();
  EXPECT_EQ(Insert(writer_, block).code(), StatusCode::kUnavailable);

  writer_.Leave(nullptr);
  writer_ = Must(JoinedWriter::Join(tables_, OpenAll(specs_, writer_.acknowledgement())));
  EXPECT_EQ(writer_.acknowledgement().stored_blocks(), 1);
  for (int i = 0; i < 3; ++i) ASSERT_TRUE(Must(At(1).Sample(1, nullptr)).has_batch());
  ASSERT_OK(Insert(writer_, block));
  EXPECT_THAT(Tags(0), ElementsAre(first));
  EXPECT_THAT(Tags(1), ElementsAre(second));
}

TEST_F(TableSetTest, AWriterThatOneTableForgotStartsOver) {
  Start();
  const v1::InsertResponse earlier = writer_.acknowledgement();
  writer_.Leave(nullptr);
  for (size_t i = 0; i < Writers::kMaxAbsent; ++i) At(1).LeaveWriter(Join(At(1)).writer(), nullptr);
  EXPECT_NE(Must(JoinedWriter::Join(tables_, OpenAll(specs_, earlier))).acknowledgement().writer(), earlier.writer());
}

TEST_F(TableSetTest, ADeclaredTableTakesItsFirstWritersColumnsUnlessItIsRefused) {
  v1::TableSpec without_window = Declared(specs_[0]);
  without_window.clear_window_rows();
  ASSERT_OK(tables_.Create(without_window));
  ASSERT_OK(tables_.Create(Declared(specs_[1])));

  std::vector<v1::TableSpec> wrong = specs_;
  wrong[1].set_window_rows(8);
  EXPECT_THAT(tables_.FindForWriter(wrong).status(), IsError(StatusCode::kFailedPrecondition, "windows of 9 rows"));
  wrong[1].mutable_row_columns()->RemoveLast();
  EXPECT_THAT(tables_.FindForWriter(wrong).status(), IsError(StatusCode::kInvalidArgument, "step: int64[]"));
  EXPECT_THAT(tables_.FindForWriter({specs_[0], specs_[0]}).status(), IsError(StatusCode::kInvalidArgument, "twice"));
  EXPECT_THAT(tables_.FindForWriter({without_window}).status(), IsError(StatusCode::kInvalidArgument, "row_columns"));
  EXPECT_THAT(tables_.Find("test").status(), IsError(StatusCode::kNotFound, "no columns yet"));

  ASSERT_OK(tables_.FindForWriter(specs_).status());
  without_window.set_capacity_items(7);
  ASSERT_OK(tables_.Create(without_window));
  EXPECT_OK(ExpectSameLayout(specs_[0], At(0).Describe().table()));
  EXPECT_EQ(At(0).Describe().table().capacity_items(), 7);
}

}  // namespace
}  // namespace reprise::replay
