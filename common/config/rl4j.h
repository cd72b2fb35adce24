// RL4J's flat file of Q-learning settings. docs/configuration.md has the mapping.
#ifndef COMMON_CONFIG_RL4J_H_
#define COMMON_CONFIG_RL4J_H_

#include <string>

#include "absl/status/statusor.h"
#include "common/config/config.h"
#include "common/config/yaml_tree.h"

namespace reprise {

// Whether most of the mapping's keys are RL4J's fields.
bool IsRl4jFile(const YamlNode& root);

// Lays the file over `config`. Errors and origins name the file's fields.
absl::StatusOr<KeyOrigins> ApplyRl4jFile(const std::string& path, const YamlNode& root, v1::RunConfig& config);

// Sets what depends on the final window, batch and capacity, but for the keys in `overridden`.
void FitRl4jReplay(const KeyOrigins& overridden, v1::RunConfig& config);

}  // namespace reprise

#endif  // COMMON_CONFIG_RL4J_H_
