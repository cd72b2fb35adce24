#include "replay_server/format/table_format.h"

#include <algorithm>
#include <limits>
#include <set>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/spec/spec.h"

namespace reprise::replay {
namespace {

absl::Status AddColumn(const v1::TensorSpec& tensor, std::set<std::string_view>& names, ColumnGroup& group) {
  ABSL_RETURN_IF_ERROR(reprise::Validate(tensor));
  const int index = static_cast<int>(names.size());
  if (!names.insert(tensor.name()).second) {
    return absl::InvalidArgumentError(absl::StrCat("two columns are named '", tensor.name(), "'"));
  }
  group.columns.push_back({.index = index, .bytes = TensorBytes(tensor), .offset = group.bytes});
  group.bytes += TensorBytes(tensor);
  return absl::OkStatus();
}

absl::StatusOr<TableFormat> MakeFormat(const v1::TableSpec& table) {
  ABSL_RETURN_IF_ERROR(ValidateSettings(table));
  ABSL_RETURN_IF_ERROR(CheckRange("the number of row_columns", table.row_columns_size(), 1, kMaxColumns));
  TableFormat format{.window_rows = table.window_rows()};
  std::set<std::string_view> row_names;
  for (const v1::ColumnSpec& column : table.row_columns()) {
    ABSL_RETURN_IF_ERROR(AddColumn(column.tensor(), row_names, column.compressed() ? format.compressed : format.plain));
  }
  std::set<std::string_view> item_names;
  for (const v1::TensorSpec& column : table.item_columns()) {
    ABSL_RETURN_IF_ERROR(AddColumn(column, item_names, format.item));
  }
  const int64_t item_bytes = format.PlainItemBytes() + format.window_rows * format.compressed.bytes;
  ABSL_RETURN_IF_ERROR(CheckRange<int64_t>("an item's size in bytes", item_bytes, 1, kMaxItemBytes));
  ABSL_RETURN_IF_ERROR(CheckRange<int64_t>("capacity_bytes", CapacityBytes(table),
                                           format.PlainItemBytes() + kItemOverheadBytes,
                                           std::numeric_limits<int64_t>::max()));
  return format;
}

}  // namespace

absl::StatusOr<TableFormat> TableFormat::Of(const v1::TableSpec& table) {
  absl::StatusOr<TableFormat> format = MakeFormat(table);
  if (!format.ok()) return WithContext(format.status(), NameOf(table));
  return format;
}

absl::Status Validate(const v1::TableSpec& table) {
  return HasColumns(table) ? TableFormat::Of(table).status() : WithContext(ValidateSettings(table), NameOf(table));
}

absl::Status ValidateWriterTables(const std::vector<v1::TableSpec>& tables) {
  ABSL_RETURN_IF_ERROR(CheckRange<int64_t>("the number of a writer's tables", std::ssize(tables), 1, kMaxWriterTables));
  for (size_t second = 1; second < tables.size(); ++second) {
    for (size_t first = 0; first < second; ++first) {
      ABSL_RETURN_IF_ERROR(ExpectSharableRows(tables[first], tables[second]));
    }
  }
  return absl::OkStatus();
}

absl::Status ValidateBatchItems(const v1::TableSpec& table, int64_t items) {
  ABSL_ASSIGN_OR_RETURN(const TableFormat format, TableFormat::Of(table));
  int64_t most = std::min(kMaxBatchItems, kMaxBatchBytes / std::max<int64_t>(format.PlainItemBytes(), 1));
  if (MaxTimesSampled(table) > 0) most = std::min(most, table.capacity_items());
  return WithContext(CheckRange<int64_t>("batch_items", items, 1, most), NameOf(table));
}

absl::Status ValidatePriority(double priority) {
  if (priority >= 0 && priority <= std::numeric_limits<float>::max()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("a priority must be finite and not negative, but is ", priority));
}

absl::Status Validate(const v1::PriorityUpdate& update) {
  if (update.keys_size() != update.priorities_size()) {
    return absl::InvalidArgumentError(absl::StrCat("expected a priority for each of ", update.keys_size(),
                                                   " keys, received ", update.priorities_size()));
  }
  for (const float priority : update.priorities()) ABSL_RETURN_IF_ERROR(ValidatePriority(priority));
  return absl::OkStatus();
}

}  // namespace reprise::replay
