#ifndef CLI_REPRISE_INSPECT_H_
#define CLI_REPRISE_INSPECT_H_

#include "absl/status/status.h"
#include "reprise/v1/config.pb.h"

namespace reprise::cli {

struct InspectArguments {
  // How many get a table.
  int sequences = 4;
  bool json = false;
};

// Prints the first minibatch that a run of `config` would learn from, as it was cut.
absl::Status Inspect(const v1::RunConfig& config, const InspectArguments& arguments);

}  // namespace reprise::cli

#endif  // CLI_REPRISE_INSPECT_H_
