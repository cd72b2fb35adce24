#ifndef COMMON_BASE_STATUS_H_
#define COMMON_BASE_STATUS_H_

#include <string_view>

#include "absl/status/status.h"
#include "absl/status/status_macros.h"  // IWYU pragma: export
#include "absl/status/statusor.h"       // IWYU pragma: export

namespace reprise {

// `status`, with "`context`: " before its message if it is an error.
absl::Status WithContext(const absl::Status& status, std::string_view context);

}  // namespace reprise

#endif  // COMMON_BASE_STATUS_H_
