#include "replay_server/format/settings.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "common/base/status.h"
#include "common/spec/spec.h"

namespace reprise::replay {
namespace {

constexpr double kMaxRatio = 1e18;
constexpr size_t kMaxNameBytes = 1024;

bool PicksBy(const v1::TableSpec& table, v1::Selector selector) {
  return table.selector() == selector || table.remover() == selector;
}

absl::Status ValidateSelectors(const v1::TableSpec& table) {
  if (table.selector() == v1::SELECTOR_UNSPECIFIED || !v1::Selector_IsValid(table.selector())) {
    return absl::InvalidArgumentError("a table needs a known selector");
  }
  if (!v1::Selector_IsValid(table.remover())) return absl::InvalidArgumentError("its remover is not a known selector");
  if (!IsQueue(table)) return absl::OkStatus();
  if (table.remover() != v1::SELECTOR_UNSPECIFIED) {
    return absl::InvalidArgumentError("a full queue holds inserts back, so it takes no remover");
  }
  if (table.limiter().samples_per_insert() == 0) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "a queue, such as a FIFO table with no remover, sets its own pace, so samples_per_insert must be 0");
}

std::vector<std::string> DescribeRows(const v1::TableSpec& table) {
  std::vector<std::string> parts;
  for (const v1::ColumnSpec& column : table.row_columns()) {
    parts.push_back(absl::StrCat(column.compressed() ? "compressed " : "", "row column ", Describe(column.tensor())));
  }
  parts.emplace_back("no further row column");
  return parts;
}

std::vector<std::string> DescribeLayout(const v1::TableSpec& table) {
  std::vector<std::string> parts = DescribeRows(table);
  for (const v1::TensorSpec& column : table.item_columns()) parts.push_back("item column " + Describe(column));
  parts.insert(parts.end(),
               {"no further item column", absl::StrCat("windows of ", table.window_rows(), " rows"),
                absl::StrCat("the selector ", v1::Selector_Name(table.selector())),
                IsQueue(table) ? "a queue's limiter" : absl::StrCat("the remover ", v1::Selector_Name(Remover(table))),
                absl::StrCat("max_times_sampled of ", MaxTimesSampled(table))});
  return parts;
}

// Empty if there is none. Each list of columns ends with a part of its own, so neither is the start of the other.
std::string FirstDifference(const std::vector<std::string>& expected, const std::vector<std::string>& received) {
  const auto [wanted, got] = std::ranges::mismatch(expected, received);
  return wanted == expected.end() ? "" : absl::StrCat(" has ", *wanted, ", not ", *got);
}

}  // namespace

bool IsQueue(const v1::TableSpec& table) {
  return table.limiter().queue() ||
         (table.selector() == v1::SELECTOR_FIFO && table.remover() == v1::SELECTOR_UNSPECIFIED);
}

v1::Selector Remover(const v1::TableSpec& table) {
  return table.remover() == v1::SELECTOR_UNSPECIFIED && !IsQueue(table) ? v1::SELECTOR_FIFO : table.remover();
}

int32_t MaxTimesSampled(const v1::TableSpec& table) {
  const bool once = IsQueue(table) || table.selector() == v1::SELECTOR_FIFO || table.selector() == v1::SELECTOR_LIFO;
  return table.max_times_sampled() == 0 && once ? 1 : table.max_times_sampled();
}

int64_t CapacityBytes(const v1::TableSpec& table) {
  return table.capacity_bytes() == 0 ? std::numeric_limits<int64_t>::max() : table.capacity_bytes();
}

bool UsesMasses(const v1::TableSpec& table) { return PicksBy(table, v1::SELECTOR_PRIORITIZED); }

bool UsesRanks(const v1::TableSpec& table) {
  return PicksBy(table, v1::SELECTOR_HIGHEST_PRIORITY) || PicksBy(table, v1::SELECTOR_LOWEST_PRIORITY);
}

v1::TableSpec WithColumns(v1::TableSpec declared, const v1::TableSpec& source) {
  *declared.mutable_row_columns() = source.row_columns();
  *declared.mutable_item_columns() = source.item_columns();
  if (declared.window_rows() == 0) declared.set_window_rows(source.window_rows() == 0 ? 1 : source.window_rows());
  return declared;
}

absl::Status ValidateSettings(const v1::TableSpec& table) {
  const v1::LimiterSpec& limiter = table.limiter();
  if (table.name().empty() || table.name().size() > kMaxNameBytes) {
    return absl::InvalidArgumentError(absl::StrCat("a table needs a name of 1 to ", kMaxNameBytes, " bytes"));
  }
  if (!HasColumns(table) && !table.item_columns().empty()) {
    return absl::InvalidArgumentError("a table with item_columns needs row_columns");
  }
  ABSL_RETURN_IF_ERROR(ValidateSelectors(table));
  ABSL_RETURN_IF_ERROR(CheckRange("the number of item_columns", table.item_columns_size(), 0, kMaxColumns));
  ABSL_RETURN_IF_ERROR(CheckRange("window_rows", table.window_rows(), HasColumns(table) ? 1 : 0, kMaxWindowRows));
  ABSL_RETURN_IF_ERROR(CheckRange("priority_exponent", table.priority_exponent(), 0.0, 4.0));
  ABSL_RETURN_IF_ERROR(CheckRange<int64_t>("capacity_items", table.capacity_items(), 1, kMaxCount));
  ABSL_RETURN_IF_ERROR(
      CheckRange<int64_t>("capacity_bytes", table.capacity_bytes(), 0, std::numeric_limits<int64_t>::max()));
  ABSL_RETURN_IF_ERROR(
      CheckRange("max_times_sampled", table.max_times_sampled(), 0, std::numeric_limits<int32_t>::max()));
  ABSL_RETURN_IF_ERROR(CheckRange<int64_t>("min_items", limiter.min_items(), 0, table.capacity_items()));
  ABSL_RETURN_IF_ERROR(CheckRange("samples_per_insert", limiter.samples_per_insert(), 0.0, kMaxRatio));
  return CheckRange("slack_items", limiter.slack_items(), 0.0, kMaxRatio);
}

absl::Status ExpectSameLayout(const v1::TableSpec& expected, const v1::TableSpec& received) {
  const std::string difference = FirstDifference(DescribeLayout(expected), DescribeLayout(received));
  return difference.empty() ? absl::OkStatus() : absl::FailedPreconditionError(NameOf(expected) + difference);
}

absl::Status ExpectSharableRows(const v1::TableSpec& first, const v1::TableSpec& second) {
  if (first.name() == second.name()) {
    return absl::InvalidArgumentError(absl::StrCat("a writer names ", NameOf(first), " twice"));
  }
  const std::string difference = FirstDifference(DescribeRows(first), DescribeRows(second));
  if (difference.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("a writer's tables need the same row columns, but ", NameOf(first),
                                                 difference, " as ", NameOf(second), " has"));
}

absl::Status NoColumnsYet(const v1::TableSpec& table) {
  return absl::NotFoundError(NameOf(table) + " has no columns yet: it waits for a writer that gives them");
}

}  // namespace reprise::replay
