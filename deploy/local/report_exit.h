#ifndef DEPLOY_LOCAL_REPORT_EXIT_H_
#define DEPLOY_LOCAL_REPORT_EXIT_H_

#include <string_view>

#include "absl/status/status.h"

namespace reprise {

inline constexpr std::string_view kErrorPrefix = "error: ";
// In a supervisor's lead, this variable holds the descriptor that takes its error.
inline constexpr char kErrorDescriptorVariable[] = "REPRISE_ERROR_DESCRIPTOR";

// Returns main's exit code, 0 or 1, and prints "error: MESSAGE" for an error. In a supervisor's lead the message goes
// to the supervisor instead, which logs it, and prints it unless it only follows from another child's failure.
int ReportExit(const absl::Status& status);

}  // namespace reprise

#endif  // DEPLOY_LOCAL_REPORT_EXIT_H_
