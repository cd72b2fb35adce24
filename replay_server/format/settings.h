// What a TableSpec means once its defaults are applied, and which specs are valid.
#ifndef REPLAY_SERVER_FORMAT_SETTINGS_H_
#define REPLAY_SERVER_FORMAT_SETTINGS_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "reprise/v1/replay.pb.h"

namespace reprise::replay {

inline constexpr int kMaxColumns = 1 << 12;
inline constexpr int kMaxWindowRows = 1 << 24;
inline constexpr int64_t kMaxCount = int64_t{1} << 60;

inline bool HasColumns(const v1::TableSpec& table) { return !table.row_columns().empty(); }
bool IsQueue(const v1::TableSpec& table);
// SELECTOR_UNSPECIFIED for a queue.
v1::Selector Remover(const v1::TableSpec& table);
// 0 is no limit.
int32_t MaxTimesSampled(const v1::TableSpec& table);
int64_t CapacityBytes(const v1::TableSpec& table);

// Whether its selector or its remover picks by mass, by the order of priorities, or by either.
bool UsesMasses(const v1::TableSpec& table);
bool UsesRanks(const v1::TableSpec& table);
inline bool UsesPriorities(const v1::TableSpec& table) { return UsesMasses(table) || UsesRanks(table); }

// A table that is only declared, with the columns of `source`, and with its window unless one is declared.
v1::TableSpec WithColumns(v1::TableSpec declared, const v1::TableSpec& source);

// INVALID_ARGUMENT unless all but the columns themselves is valid.
absl::Status ValidateSettings(const v1::TableSpec& table);

// FAILED_PRECONDITION, showing the first difference, unless their layouts are the same.
absl::Status ExpectSameLayout(const v1::TableSpec& expected, const v1::TableSpec& received);
// INVALID_ARGUMENT unless one writer can write to both.
absl::Status ExpectSharableRows(const v1::TableSpec& first, const v1::TableSpec& second);

// For messages.
inline std::string NameOf(const v1::TableSpec& table) { return absl::StrCat("table '", table.name(), "'"); }
// NOT_FOUND, for a table that is only declared.
absl::Status NoColumnsYet(const v1::TableSpec& table);

template <typename Number>
absl::Status CheckRange(std::string_view name, Number value, Number least, Number most) {
  if (value >= least && value <= most) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(name, " must be ", least, " to ", most, ", but is ", value));
}

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_FORMAT_SETTINGS_H_
