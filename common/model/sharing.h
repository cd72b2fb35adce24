// What the `agents` keys mean for one environment.
#ifndef COMMON_MODEL_SHARING_H_
#define COMMON_MODEL_SHARING_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "reprise/v1/config.pb.h"
#include "reprise/v1/tensor.pb.h"

namespace reprise {

inline constexpr std::string_view kRandomPolicy = "random";

// Agents that learn one set of weights.
struct WeightGroup {
  std::string name;
  std::vector<int32_t> agents;
};

// In order of their first agents. Those with a fixed policy are in none.
absl::StatusOr<std::vector<WeightGroup>> ShareWeights(const v1::AgentsConfig& config, const v1::EnvironmentSpec& spec);

// kRandomPolicy or a run directory. Empty for an agent that learns.
std::string FixedPolicy(const v1::AgentsConfig& config, const v1::EnvironmentSpec& spec, int agent);

bool IsSelfPlay(const v1::RunConfig& config, const v1::EnvironmentSpec& spec);

}  // namespace reprise

#endif  // COMMON_MODEL_SHARING_H_
