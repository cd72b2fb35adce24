#include "common/model/plan.h"

#include <set>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "common/base/status.h"
#include "common/kernels/portable/advantages.h"
#include "common/model/sharing.h"
#include "common/spec/agents.h"
#include "common/spec/algorithm.h"
#include "common/spec/spec.h"

namespace reprise {
namespace {

constexpr int64_t kMaxParameters = int64_t{1} << 30;
// A policy starts out nearly uniform, whatever it sees.
constexpr float kPolicyGain = 0.01F;

absl::Status CheckPairing(const v1::RunConfig& config, const v1::EnvironmentSpec& spec,
                          const std::vector<WeightGroup>& groups) {
  const v1::Algorithm algorithm = config.algorithm();
  const auto refuse = [&](const auto&... reason) {
    return absl::InvalidArgumentError(absl::StrCat("algorithm=", AlgorithmName(algorithm), reason...));
  };
  if (IsTeam(algorithm) && (spec.turn_based() || spec.agent_count() == 1)) {
    return refuse(" needs several agents that act at the same time, but this environment ",
                  spec.turn_based() ? "is turn-based" : "has one",
                  ": use algorithm=ppo, or with discrete actions r2d2");
  }
  for (const WeightGroup& group : groups) {
    const v1::ActionSpec actions = ActionsOf(spec, group.agents[0]);
    if (IsBox(actions) && !IsOnPolicy(algorithm)) {
      return refuse(" needs discrete actions, but this environment has ", Describe(actions),
                    ": use algorithm=", IsTeam(algorithm) ? "mappo" : "ppo");
    }
  }
  if (config.agents().self_play() == v1::SELF_PLAY_ON && spec.agent_count() == 1) {
    return absl::InvalidArgumentError("an opponent needs a seat, but this environment has one agent");
  }
  if (config.agents().self_play() == v1::SELF_PLAY_ON && IsTeam(algorithm)) {
    return refuse(
        " trains one team, which has no seat for an opponent: use agents.policies, or for self-play ppo or r2d2");
  }
  if (spec.turn_based() && config.model().stacked_frames() > 1) {
    return absl::InvalidArgumentError("model.stacked_frames does not apply to turn-based games: the core remembers");
  }
  return absl::OkStatus();
}

Source KeySource(const v1::ObservationSpec& observation, int key, int repeats = 1) {
  return {.column = kObservationColumn + key,
          .stride = ElementCount(observation.tensor()) * repeats,
          .spec = observation,
          .key = key,
          .repeats = repeats};
}

Source OtherSource(const ModelPlan& plan, int column, v1::DataType type, int elements,
                   absl::Span<const int32_t> categories = {}) {
  const v1::TensorSpec& stored = plan.tape.columns[column];
  Source source{.column = column, .stride = ElementCount(stored) / plan.tape.slots};
  *source.spec.mutable_tensor() = MakeTensorSpec(stored.name(), type, {elements});
  source.spec.mutable_categories()->Add(categories.begin(), categories.end());
  return source;
}

std::vector<Source> AgentSources(const ModelPlan& plan, const NetworkPlan& network, bool id_input) {
  std::vector<Source> sources;
  for (const int key : KeysOf(plan.spec, network.agents[0])) {
    sources.push_back(KeySource(plan.spec.observations(key), key));
  }
  if (plan.config.previous_action() && plan.config.core() != v1::CORE_NONE) {
    const v1::DataType type = IsBox(network.actions) ? v1::DATA_TYPE_FLOAT32 : v1::DATA_TYPE_INT32;
    sources.push_back(
        OtherSource(plan, kPreviousActionColumn, type, ActionWords(network.actions), network.actions.choices()));
  }
  if (id_input && network.agents.size() > 1) {
    sources.push_back(OtherSource(plan, plan.tape.agent, v1::DATA_TYPE_INT32, 1, {plan.spec.agent_count()}));
  }
  return sources;
}

HeadPlan AddHead(Layout& layout, const std::string& name, int64_t inputs, int64_t width, int64_t outputs,
                 float gain = 1) {
  return {layout.AddLayer(name + ".hidden", {.outputs = width, .inputs = inputs}),
          layout.AddLayer(name + ".output", {.outputs = outputs, .inputs = width}, gain)};
}

absl::Status AddNetwork(ModelPlan& plan, WeightGroup group, bool id_input) {
  const v1::ModelConfig& config = plan.config;
  const std::string prefix = group.name.empty() ? "" : group.name + "/";
  NetworkPlan network{.name = group.name, .agents = std::move(group.agents)};
  network.actions = ActionsOf(plan.spec, network.agents[0]);
  ABSL_ASSIGN_OR_RETURN(network.encoders, PlanEncoders(config, {prefix, config.width(), config.stacked_frames()},
                                                       AgentSources(plan, network, id_input), plan.layout));
  int64_t width = network.encoders.Width(v1::ROUTE_CORE);
  if (config.core() != v1::CORE_NONE) {
    if (width == 0) return absl::InvalidArgumentError("every key is routed around the core: set model.core=none");
    const kernels::Cell cell = config.core() == v1::CORE_LSTM ? kernels::Cell::kLstm : kernels::Cell::kGru;
    network.core = plan.layout.AddCore(prefix + "core", cell, width, config.width());
    width = config.width();
  }
  width += network.encoders.Width(v1::ROUTE_AROUND);

  const bool on_policy = IsOnPolicy(plan.algorithm);
  if (on_policy || config.dueling()) network.value = AddHead(plan.layout, prefix + "value", width, config.width(), 1);
  const int outputs = IsBox(network.actions) ? 2 * ActionWords(network.actions) : MaskWidth(network.actions);
  network.action = AddHead(plan.layout, prefix + (on_policy ? "policy" : "advantage"), width, config.width(), outputs,
                           on_policy ? kPolicyGain : 1);
  for (const int agent : network.agents) plan.network_of[agent] = static_cast<int>(plan.networks.size());
  plan.networks.push_back(std::move(network));
  return absl::OkStatus();
}

absl::Status AddCentral(ModelPlan& plan, const std::set<int>& pixel_keys) {
  const v1::EnvironmentSpec& spec = plan.spec;
  const int agents = spec.agent_count();
  std::vector<Source> sources;
  if (spec.has_state()) sources.push_back(KeySource(spec.state(), spec.observations_size()));
  for (int key = 0; key < spec.observations_size() && !spec.has_state(); ++key) {
    if (!pixel_keys.contains(key)) sources.push_back(KeySource(spec.observations(key), key, agents));
  }
  sources.push_back(OtherSource(plan, kPresentColumn, v1::DATA_TYPE_BOOL, agents));
  sources.back().stride = agents;

  v1::ModelConfig config = plan.config;
  config.clear_encoders();
  const int64_t width = config.central_width();
  CentralPlan central;
  ABSL_ASSIGN_OR_RETURN(central.encoders, PlanEncoders(config, {"central.", width}, sources, plan.layout));
  const int64_t inputs = central.encoders.Width(v1::ROUTE_CORE);
  if (plan.algorithm == v1::ALGORITHM_QMIX) {
    const int64_t outputs = int64_t{agents + 2} * config.mixer_width() + 1;
    central.head = {plan.layout.AddLayer("central.mixer", {.outputs = outputs, .inputs = inputs})};
  } else {
    central.head = AddHead(plan.layout, "central.value", inputs, width, 1);
  }
  plan.central = std::move(central);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ModelPlan> ModelPlan::Create(const v1::RunConfig& config, const v1::EnvironmentSpec& spec) {
  ABSL_ASSIGN_OR_RETURN(std::vector<WeightGroup> groups, ShareWeights(config.agents(), spec));
  ABSL_RETURN_IF_ERROR(CheckPairing(config, spec, groups));
  v1::ModelConfig for_kept_keys = config.model();
  for (const std::string& key : config.env().without_keys()) for_kept_keys.mutable_encoders()->erase(key);
  ABSL_RETURN_IF_ERROR(CheckEncoderKeys(for_kept_keys, spec));
  ModelPlan plan{.algorithm = config.algorithm(),
                 .config = config.model(),
                 .spec = spec,
                 .tape = TapeLayout::Of(config.algorithm(), spec),
                 .network_of = std::vector<int32_t>(spec.agent_count(), kNoNetwork)};
  if (groups.size() == 1) groups[0].name.clear();
  std::set<int> pixel_keys;
  for (WeightGroup& group : groups) {
    ABSL_RETURN_IF_ERROR(AddNetwork(plan, std::move(group), config.agents().id_input()));
    for (const int key : plan.networks.back().encoders.PixelKeys()) pixel_keys.insert(key);
  }
  if (config.model().stacked_frames() > 1 && pixel_keys.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "model.stacked_frames applies to images of uint8 with sides of at least 36, but the environment has none: ",
        Describe(spec)));
  }
  if (IsCentralized(plan.algorithm)) ABSL_RETURN_IF_ERROR(AddCentral(plan, pixel_keys));
  if (IsOnPolicy(plan.algorithm)) {
    const int64_t scales = IsTeam(plan.algorithm) ? 1 : std::ssize(plan.networks);
    plan.return_scales = plan.layout.AddTensor("returns.scale", {scales, sizeof(kernels::ReturnScale) / sizeof(float)});
  }
  if (plan.size() > kMaxParameters) {
    return absl::InvalidArgumentError(absl::StrCat("the model would have ", plan.size(), " parameters, more than ",
                                                   kMaxParameters, ": lower model.width or shrink the observation"));
  }
  return plan;
}

std::vector<const EncoderPlan*> ModelPlan::Encoders() const {
  std::vector<const EncoderPlan*> encoders;
  encoders.reserve(networks.size() + 1);
  for (const NetworkPlan& network : networks) encoders.push_back(&network.encoders);
  if (central) encoders.push_back(&central->encoders);
  return encoders;
}

}  // namespace reprise
