#ifndef COMMON_SPEC_ALGORITHM_H_
#define COMMON_SPEC_ALGORITHM_H_

#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "reprise/v1/config.pb.h"

namespace reprise {

// As users write it.
inline std::string AlgorithmName(v1::Algorithm algorithm) {
  return absl::AsciiStrToLower(absl::StripPrefix(v1::Algorithm_Name(algorithm), "ALGORITHM_"));
}

// Whether it learns a policy from fresh rollouts. The others learn action values from replay.
constexpr bool IsOnPolicy(v1::Algorithm algorithm) {
  return algorithm == v1::ALGORITHM_PPO || algorithm == v1::ALGORITHM_MAPPO;
}

// Whether it has a network that sees the global state.
constexpr bool IsCentralized(v1::Algorithm algorithm) {
  return algorithm == v1::ALGORITHM_QMIX || algorithm == v1::ALGORITHM_MAPPO;
}

// Whether the agents learn together, from one reward.
constexpr bool IsTeam(v1::Algorithm algorithm) { return algorithm == v1::ALGORITHM_VDN || IsCentralized(algorithm); }

}  // namespace reprise

#endif  // COMMON_SPEC_ALGORITHM_H_
