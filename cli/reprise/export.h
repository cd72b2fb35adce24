#ifndef CLI_REPRISE_EXPORT_H_
#define CLI_REPRISE_EXPORT_H_

#include <optional>
#include <string>

#include "absl/status/status.h"

namespace reprise::cli {

struct ExportArguments {
  std::string run_directory;
  std::optional<std::string> output;
  bool latest = false;
};

// Writes what a run's policy needs in order to act, with a description. docs/serving.md gives the format.
absl::Status Export(const ExportArguments& arguments);

}  // namespace reprise::cli

#endif  // CLI_REPRISE_EXPORT_H_
