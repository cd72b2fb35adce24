// What each command does once its arguments are parsed.
#ifndef CLI_REPRISE_COMMANDS_H_
#define CLI_REPRISE_COMMANDS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "reprise/v1/config.pb.h"

namespace reprise::cli {

struct RunArguments {
  // At most one file, and any number of key=value.
  std::vector<std::string> settings;
  std::string run_directory;
  bool resume = false;
  std::string init_from;
  bool deterministic = false;
};

struct EvalArguments {
  std::string run_directory;
  std::vector<std::string> overrides;
  std::optional<int> episodes;
  std::optional<uint64_t> seed;
  bool json = false;
  bool latest = false;
  bool render = false;
  std::optional<std::string> opponent;
};

// The run's whole configuration, checked.
absl::StatusOr<v1::RunConfig> ResolveConfig(const RunArguments& arguments);

// Returns the exit code of a run that started.
absl::StatusOr<int> Train(const RunArguments& arguments);
absl::Status Learn(RunArguments arguments, const std::string& listen_address,
                   const std::vector<std::string>& shard_addresses);
absl::Status Eval(const EvalArguments& arguments);

}  // namespace reprise::cli

#endif  // CLI_REPRISE_COMMANDS_H_
