// Two tables over the same rows, with no transport.
#ifndef TESTS_REPLAY_SERVER_SHARED_TABLES_H_
#define TESTS_REPLAY_SERVER_SHARED_TABLES_H_

#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "replay_server/table/joined_writer.h"
#include "tests/replay_server/direct_client.h"

namespace reprise::replay {

// Windows of 2 and of 9 rows, with different item columns.
inline std::vector<v1::TableSpec> PairOfTables(bool compressed) {
  std::vector<v1::TableSpec> specs = {TestTable(2, v1::SELECTOR_PRIORITIZED, compressed),
                                      TestTable(9, v1::SELECTOR_HIGHEST_PRIORITY, compressed)};
  specs[1].set_name("long");
  specs[1].set_max_times_sampled(3);
  *specs[1].add_item_columns() = MakeTensorSpec("extra", v1::DATA_TYPE_INT64);
  return specs;
}

inline v1::OpenWriter OpenAll(const std::vector<v1::TableSpec>& specs, const v1::InsertResponse& earlier = {}) {
  v1::OpenWriter open;
  *open.mutable_table() = specs[0];
  open.mutable_more_tables()->Add(specs.begin() + 1, specs.end());
  open.set_boot(earlier.boot());
  open.set_writer(earlier.writer());
  return open;
}

// Makes the numbered blocks of a writer to PairOfTables.
class PairMaker {
 public:
  explicit PairMaker(const std::vector<v1::TableSpec>& specs)
      : formats_{Must(TableFormat::Of(specs[0])), Must(TableFormat::Of(specs[1]))}, builder_(formats_) {}

  // An item that ends `rows` after the stream's last one in either table, or as soon after as it has a window.
  Tag Add(int table, int stream, int64_t rows = 1, std::optional<double> priority = std::nullopt) {
    StreamWindow& window = windows_.try_emplace(stream, formats_[1]).first->second;
    rows = std::max(rows, formats_[table].window_rows - window.rows());
    const Tag tag{stream, window.rows() + rows};
    window.Append(rows, Rows(tag, rows).columns());
    builder_.AddItem(table, stream, window, std::min(rows, formats_[1].window_rows), {&tag, &tag.end_step}, priority);
    return tag;
  }
  v1::InsertBlock Finish() { return builder_.Finish(++sequence_); }

 private:
  const std::vector<TableFormat> formats_;
  BlockBuilder builder_;
  std::map<int, StreamWindow> windows_;
  uint64_t sequence_ = 0;
};

// UNAVAILABLE if the block must wait.
inline absl::Status Insert(JoinedWriter& writer, const v1::InsertBlock& block) {
  ABSL_RETURN_IF_ERROR(writer.Accept(block));
  ABSL_RETURN_IF_ERROR(writer.Store(nullptr));
  return writer.has_block() ? absl::UnavailableError("held back") : absl::OkStatus();
}

// A little of everything that a snapshot holds. stored_snapshots/format-1 has these tables, compressed.
inline void FillExample(TableSet& tables, bool compressed) {
  std::vector<v1::TableSpec> specs = PairOfTables(compressed);
  SetLimiter(specs[0], 4, 2, 100);
  for (const v1::TableSpec& spec : specs) ABSL_CHECK_OK(tables.Create(spec));
  JoinedWriter writer = Must(JoinedWriter::Join(tables, OpenAll(specs)));
  PairMaker pair(specs);
  for (int i = 0; i < 16; ++i) pair.Add(i % 3 == 2 ? 1 : 0, i % 2, i % 4, i);
  ABSL_CHECK_OK(Insert(writer, pair.Finish()));
  writer.Leave(nullptr);
  ABSL_CHECK(Must(Must(tables.Find("long"))->Sample(4, nullptr)).has_batch());

  v1::TableSpec queue = TestTable(3, v1::SELECTOR_FIFO, compressed);
  queue.set_name("queue");
  ABSL_CHECK_OK(tables.Create(queue));
  Table& table = *Must(tables.Find("queue"));
  BlockMaker maker(queue);
  for (int i = 0; i < 6; ++i) maker.Add(7, i % 4);
  ABSL_CHECK_OK(Insert(table, Join(table).writer(), maker.Finish()));
  ABSL_CHECK(Must(table.Sample(1, nullptr)).has_batch());

  queue.set_name("declared");
  queue.clear_row_columns();
  queue.clear_item_columns();
  ABSL_CHECK_OK(tables.Create(queue));
}

}  // namespace reprise::replay

#endif  // TESTS_REPLAY_SERVER_SHARED_TABLES_H_
