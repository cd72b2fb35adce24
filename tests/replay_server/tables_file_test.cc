#include "replay_server/tables_file/tables_file.h"

#include "absl/strings/str_replace.h"
#include "common/process/private_folder.h"
#include "replay_server/format/settings.h"
#include "tests/replay_server/test_table.h"

namespace reprise::replay {
namespace {

using ::absl::StatusCode;

class TablesFileTest : public ::testing::Test {
 protected:
  absl::StatusOr<std::vector<v1::TableSpec>> Read(std::string_view text) {
    WriteFile(path_, text);
    return ReadTablesFile(path_);
  }

  std::unique_ptr<PrivateFolder> folder_ = Must(PrivateFolder::Create());
  std::filesystem::path path_ = folder_->path() / "tables.yaml";
};

TEST_F(TablesFileTest, ReadsTheExampleInTheManual) {
  const std::string page = ReadFile(REPRISE_REPLAY_PAGE);
  const size_t start = page.find("tables:\n", page.find("```yaml"));
  const std::vector<v1::TableSpec> tables = Must(Read(page.substr(start, page.find("```", start) - start)));
  ASSERT_EQ(tables.size(), 2);
  EXPECT_FALSE(HasColumns(tables[0]));
  EXPECT_EQ(tables[0].capacity_items(), 1'000'000);
  EXPECT_EQ(tables[0].limiter().samples_per_insert(), 4);
  EXPECT_TRUE(IsQueue(tables[1]));
  EXPECT_EQ(Describe(tables[1].row_columns(0).tensor()), "frame: uint8[84, 84]");
  EXPECT_TRUE(tables[1].row_columns(0).compressed());
  EXPECT_EQ(Describe(tables[1].item_columns(0)), "state: float32[256]");
}

TEST_F(TablesFileTest, TakesFilesAsPeopleSaveThem) {
  const std::string plain = "tables:\n  a:\n    capacity_items: 1000\n    seed: 7\n    limiter: {min_items: 5}\n";
  const std::string expected = Must(Read(plain))[0].SerializeAsString();
  std::string utf16 = "\xff\xfe";
  for (const char next : plain) utf16 += {next, '\0'};
  for (const std::string& text : std::vector<std::string>{
           "\xef\xbb\xbf" + absl::StrReplaceAll(plain, {{"\n", "  \r\n"}}), utf16,
           "---\nformat_version: 1\n" + absl::StrReplaceAll(plain, {{"capacity_items: 1000", "Capacity-Items: 1e3"}}),
           "tables:\n- name: a  # A list.\n  capacity_items: 1_000\n  seed: 7\n  limiter.min_items: '5'",
           R"({"tables": {"a": {"capacity_items": 1000, "seed": 7, "limiter": {"min_items": 5}}}})"}) {
    EXPECT_EQ(Must(Read(text))[0].SerializeAsString(), expected) << text;
  }
}

TEST_F(TablesFileTest, AMistakeNamesItsFileAndLine) {
  const std::string start = "tables:\n  a:\n    capacity_items: 10\n";
  const std::vector<std::pair<std::string, std::string>> mistakes = {
      {"", "1: it has no tables"},
      {"tables:\n  a:\n", "2: table 'a' needs capacity_items"},
      {"tables:\n  a: 5\n", "2: expected keys such as"},
      {"tables:\n\ta: {}\n", "2: not valid YAML"},
      {"format_version: 2\n" + start, "1: format_version is '2'"},
      {"tables:\n- {name: a, capacity_items: 1}\n- {name: a, capacity_items: 1}", "3: two tables are named 'a'"},
      {start + "    selecter: fifo", "4: unknown key 'selecter'; the nearest valid key is 'selector'"},
      {start + "    sampler: fifo", "4: unknown key 'sampler'; the nearest valid key is 'selector'"},
      {start + "    min_items: 1", "4: unknown key 'min_items'; the nearest valid key is 'limiter.min_items'"},
      {start + "    selector: heap", "4: selector must be one of prioritized, uniform, fifo, lifo, highest_priority"},
      {start + "    selector:", "4: selector has no value"},
      {start + "    Capacity-items: 3", "4: duplicate key 'capacity_items'"},
      {start + "    seed: -1", "4: seed must be"},
      {start + "    window_rows: 2.5", "4: window_rows must be a whole number"},
      {start + "    limiter:\n      min_items: 11", "5: table 'a': min_items must be 0 to 10"},
      {start + "    row_columns:\n      x: {dtype: float}", "5: dtype must be one of bool, uint8"},
      {start + "    row_columns:\n      x: {dtype: int8, shape: [0]}", "5: 'x' has an axis of size 0"},
      {start + "    row_columns: [x]", "4: expected columns such as"},
  };
  for (const auto& [text, message] : mistakes) {
    EXPECT_THAT(Read(text).status(), IsError(StatusCode::kInvalidArgument, path_.string() + ":" + message));
  }
  EXPECT_THAT(ReadTablesFile(folder_->path() / "none").status(), IsError(StatusCode::kNotFound, "none"));
}

}  // namespace
}  // namespace reprise::replay
