#include "replay_server/format/table_format.h"

#include <algorithm>
#include <limits>
#include <set>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/spec/spec.h"

namespace reprise::replay {
namespace {

constexpr int64_t kMaxCount = int64_t{1} << 60;
constexpr double kMaxRatio = 1e18;

template <typename Number>
absl::Status CheckRange(std::string_view name, Number value, Number least, Number most) {
  if (value >= least && value <= most) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(name, " must be ", least, " to ", most, ", but is ", value));
}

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

absl::Status ValidateSettings(const v1::TableSpec& table) {
  const v1::LimiterSpec& limiter = table.limiter();
  if (table.name().empty()) return absl::InvalidArgumentError("a table needs a name");
  if (table.selector() == v1::SELECTOR_UNSPECIFIED || !v1::Selector_IsValid(table.selector())) {
    return absl::InvalidArgumentError("a table needs a known selector");
  }
  ABSL_RETURN_IF_ERROR(CheckRange("the number of row_columns", table.row_columns_size(), 1, kMaxColumns));
  ABSL_RETURN_IF_ERROR(CheckRange("the number of item_columns", table.item_columns_size(), 0, kMaxColumns));
  ABSL_RETURN_IF_ERROR(CheckRange("window_rows", table.window_rows(), 1, 1 << 24));
  ABSL_RETURN_IF_ERROR(CheckRange("priority_exponent", table.priority_exponent(), 0.0, 4.0));
  ABSL_RETURN_IF_ERROR(CheckRange<int64_t>("capacity_items", table.capacity_items(), 1, kMaxCount));
  ABSL_RETURN_IF_ERROR(CheckRange<int64_t>("min_items", limiter.min_items(), 0, table.capacity_items()));
  ABSL_RETURN_IF_ERROR(CheckRange("samples_per_insert", limiter.samples_per_insert(), 0.0, kMaxRatio));
  ABSL_RETURN_IF_ERROR(CheckRange("slack_items", limiter.slack_items(), 0.0, kMaxRatio));
  if (table.selector() == v1::SELECTOR_FIFO && limiter.samples_per_insert() != 0) {
    return absl::InvalidArgumentError("a FIFO table gives each item once, so samples_per_insert must be 0");
  }
  return absl::OkStatus();
}

absl::StatusOr<TableFormat> MakeFormat(const v1::TableSpec& table) {
  ABSL_RETURN_IF_ERROR(ValidateSettings(table));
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
  ABSL_RETURN_IF_ERROR(CheckRange<int64_t>("capacity_bytes", table.capacity_bytes(),
                                           format.PlainItemBytes() + kItemOverheadBytes,
                                           std::numeric_limits<int64_t>::max()));
  return format;
}

std::string DescribeLayout(const v1::TableSpec& table) {
  std::string text = absl::StrCat(v1::Selector_Name(table.selector()), ", windows of ", table.window_rows(), " rows {");
  for (const v1::ColumnSpec& column : table.row_columns()) {
    absl::StrAppend(&text, " ", Describe(column.tensor()), column.compressed() ? " compressed" : "");
  }
  absl::StrAppend(&text, " } and item columns {");
  for (const v1::TensorSpec& column : table.item_columns()) absl::StrAppend(&text, " ", Describe(column));
  return text + " }";
}

std::string Context(const v1::TableSpec& table) { return absl::StrCat("table '", table.name(), "'"); }

}  // namespace

absl::StatusOr<TableFormat> TableFormat::Of(const v1::TableSpec& table) {
  absl::StatusOr<TableFormat> format = MakeFormat(table);
  if (!format.ok()) return WithContext(format.status(), Context(table));
  return format;
}

absl::Status ExpectSameLayout(const v1::TableSpec& expected, const v1::TableSpec& received) {
  const std::string wanted = DescribeLayout(expected);
  const std::string got = DescribeLayout(received);
  if (wanted == got) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(Context(expected), " has ", wanted, ", not ", got));
}

absl::Status ValidateBatchItems(const v1::TableSpec& table, int64_t items) {
  ABSL_ASSIGN_OR_RETURN(const TableFormat format, TableFormat::Of(table));
  int64_t most = std::min(kMaxBatchItems, kMaxBatchBytes / std::max<int64_t>(format.PlainItemBytes(), 1));
  if (table.selector() == v1::SELECTOR_FIFO) most = std::min(most, table.capacity_items());
  return WithContext(CheckRange<int64_t>("batch_items", items, 1, most), Context(table));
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
