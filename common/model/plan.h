// The shape of a run's model.
#ifndef COMMON_MODEL_PLAN_H_
#define COMMON_MODEL_PLAN_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/model/encoder_plan.h"
#include "common/model/layout.h"
#include "common/spec/tape_layout.h"
#include "reprise/v1/config.pb.h"
#include "reprise/v1/tensor.pb.h"

namespace reprise {

// Dense layers: hidden ones with a ReLU, then the output. Empty for a head that is not there.
using HeadPlan = std::vector<LayerPlan>;

// One set of weights, and the agents that play with it.
//
//   encoders -> core -+-> value head
//   encoders ---------+-> action head
struct NetworkPlan {
  // Empty if the model has no other.
  std::string name;
  std::vector<int32_t> agents;
  v1::ActionSpec actions;
  EncoderPlan encoders;
  std::optional<CorePlan> core;
  HeadPlan value;
  // An advantage or a logit for each entry of the mask. For quantities: their means, then their log-deviations.
  HeadPlan action;
};

// The network that sees the global state, or else all agents' observations. Its output is QMIX's mixing weights, or
// the part of MAPPO's value that the agents' own value heads cannot see.
struct CentralPlan {
  EncoderPlan encoders;
  HeadPlan head;
};

struct ModelPlan {
  static constexpr int kNoNetwork = -1;

  // Refuses an algorithm, a model or a sharing of weights that does not fit the environment.
  static absl::StatusOr<ModelPlan> Create(const v1::RunConfig& config, const v1::EnvironmentSpec& spec);

  int64_t size() const { return layout.size(); }
  // Per agent. 0 without a core.
  int64_t StateWidth() const { return networks[0].core ? networks[0].core->StateWidth() : 0; }
  // The networks', then the central one's.
  std::vector<const EncoderPlan*> Encoders() const;

  v1::Algorithm algorithm = v1::ALGORITHM_R2D2;
  v1::ModelConfig config;
  v1::EnvironmentSpec spec;
  TapeLayout tape;
  Layout layout;
  std::vector<NetworkPlan> networks;
  // For each agent. kNoNetwork for one that has a policy in `agents.policies`.
  std::vector<int32_t> network_of;
  std::optional<CentralPlan> central;
  // On-policy: a kernels::ReturnScale for each network, or one for a team. Like the statistics of the inputs they have
  // no gradient, but belong to every version of the weights.
  int64_t return_scales = 0;
};

// Several lines, for the start of a run.
std::string Describe(const ModelPlan& plan);

}  // namespace reprise

#endif  // COMMON_MODEL_PLAN_H_
