#ifndef COMMON_CONFIG_CONFIG_H_
#define COMMON_CONFIG_CONFIG_H_

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "reprise/v1/config.pb.h"

namespace reprise {

// Where each key was last set, such as "run.yaml:12".
using KeyOrigins = std::map<std::string, std::string>;

// Lays the YAML or RL4J `file` over `base`, and then each "key=value" of `overrides`, in order. Checks each key on its
// own; an error names the file and line, or the override. docs/configuration.md has the syntax. The result has its
// algorithm's defaults, and no key that the algorithm does not read.
absl::StatusOr<v1::RunConfig> LoadConfig(v1::RunConfig base, const std::optional<std::filesystem::path>& file,
                                         absl::Span<const std::string> overrides, KeyOrigins* origins = nullptr);

// Gives keys that are not set the defaults of `config.algorithm()`, and those that follow from other keys. For a
// configuration that is built by hand; LoadConfig does it itself.
void FillDefaults(v1::RunConfig& config);

// Checks the rules that span several keys. With LoadConfig's `origins`, an error says where its keys were set.
absl::Status ValidateConfig(const v1::RunConfig& config, const KeyOrigins& origins = {});

// Every key that the algorithm reads, with its value, defaults too. LoadConfig reads it back to the same values.
std::string ToYaml(const v1::RunConfig& config);

// Refuses a change to any (fixed) key that the algorithm reads, and names each with both its values.
absl::Status CheckResumable(const v1::RunConfig& stored, const v1::RunConfig& requested);

}  // namespace reprise

#endif  // COMMON_CONFIG_CONFIG_H_
