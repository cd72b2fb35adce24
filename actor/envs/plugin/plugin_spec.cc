#include "actor/envs/plugin/plugin_spec.h"

#include <algorithm>
#include <numeric>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "common/base/status.h"
#include "common/spec/spec.h"

namespace reprise {
namespace {

static_assert(REPRISE_BOOL == +v1::DATA_TYPE_BOOL && REPRISE_FLOAT64 == +v1::DATA_TYPE_FLOAT64);
static_assert(REPRISE_RUNNING == +v1::STANDING_RUNNING && REPRISE_WAITING == +v1::STANDING_WAITING);

// Before an array of the library's is read.
absl::Status CheckArray(std::string_view what, const void* array, int count, int least, int most) {
  if (count < least || count > most) {
    return absl::InvalidArgumentError(absl::StrCat("expected ", least, " to ", most, " ", what, ", received ", count));
  }
  if (count > 0 && array == nullptr) return absl::InvalidArgumentError(absl::StrCat("the ", what, " are NULL"));
  return absl::OkStatus();
}

absl::Status ReadArray(const RepriseArraySpec& array, v1::ObservationSpec& out) {
  const std::string_view name = absl::NullSafeStringView(array.name);
  ABSL_RETURN_IF_ERROR(CheckArray(absl::StrCat("axes in '", name, "'"), array.shape, array.rank, 0, kMaxTensorRank));
  *out.mutable_tensor() =
      MakeTensorSpec(name, static_cast<v1::DataType>(array.type), {array.shape, array.shape + array.rank});
  ABSL_RETURN_IF_ERROR(Validate(out.tensor()));
  if (array.categories != nullptr) {
    out.mutable_categories()->Add(array.categories, array.categories + ElementCount(out.tensor()));
  }
  return absl::OkStatus();
}

absl::Status ReadActions(const RepriseActionSpec& actions, v1::ActionSpec& out) {
  if (actions.choices != nullptr) {
    ABSL_RETURN_IF_ERROR(CheckArray("choices", actions.choices, actions.count, 1, kMaxActions));
    out.mutable_choices()->Add(actions.choices, actions.choices + actions.count);
    return absl::OkStatus();
  }
  ABSL_RETURN_IF_ERROR(CheckArray("actions' lows", actions.lows, actions.count, 1, kMaxActions));
  ABSL_RETURN_IF_ERROR(CheckArray("actions' highs", actions.highs, actions.count, 1, kMaxActions));
  out.mutable_lows()->Add(actions.lows, actions.lows + actions.count);
  out.mutable_highs()->Add(actions.highs, actions.highs + actions.count);
  return absl::OkStatus();
}

absl::Status ReadAgent(const RepriseAgentSpec& agent, const std::vector<int>& keys, v1::AgentSpec& out) {
  out.set_name(absl::NullSafeStringView(agent.name));
  const int key_count = static_cast<int>(keys.size());
  ABSL_RETURN_IF_ERROR(CheckArray("observations", agent.observations, agent.observation_count, 0, key_count));
  for (int i = 0; i < agent.observation_count; ++i) {
    const int index = agent.observations[i];
    if (index < 0 || index >= key_count) {
      return absl::InvalidArgumentError(absl::StrCat("there is no observation ", index));
    }
    out.add_observations(keys[index]);
  }
  std::ranges::sort(*out.mutable_observations());
  return agent.actions.count == 0 ? absl::OkStatus() : ReadActions(agent.actions, *out.mutable_actions());
}

absl::Status ReadObservations(const RepriseSpec& described, PluginSpec& out) {
  const int count = described.observation_count;
  ABSL_RETURN_IF_ERROR(CheckArray("observations", described.observations, count, 1, kMaxObservationKeys));
  std::vector<int> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int i) { return absl::NullSafeStringView(described.observations[i].name); });
  out.keys.resize(count);
  for (const int i : order) {
    out.keys[i] = out.spec.observations_size();
    ABSL_RETURN_IF_ERROR(ReadArray(described.observations[i], *out.spec.add_observations()));
  }
  return described.state == nullptr ? absl::OkStatus() : ReadArray(*described.state, *out.spec.mutable_state());
}

absl::Status Read(const RepriseSpec& described, PluginSpec& out) {
  v1::EnvironmentSpec& spec = out.spec;
  ABSL_RETURN_IF_ERROR(ReadObservations(described, out));
  if (described.actions.count == 1 && described.actions.choices != nullptr) {
    spec.set_action_count(described.actions.choices[0]);
  } else if (described.actions.count != 0) {
    ABSL_RETURN_IF_ERROR(ReadActions(described.actions, *spec.mutable_actions()));
  }
  spec.set_agent_count(described.agent_count);
  spec.set_turn_based(described.turn_based != 0);
  spec.set_competitive(described.competitive != 0);
  if (described.agents != nullptr) {
    ABSL_RETURN_IF_ERROR(CheckArray("agents", described.agents, described.agent_count, 1, kMaxAgents));
    for (int i = 0; i < described.agent_count; ++i) {
      ABSL_RETURN_IF_ERROR(
          WithContext(ReadAgent(described.agents[i], out.keys, *spec.add_agents()), absl::StrCat("agent ", i)));
    }
  }
  return Validate(spec);
}

}  // namespace

absl::StatusOr<PluginSpec> ReadPluginSpec(const RepriseSpec& described) {
  PluginSpec read;
  ABSL_RETURN_IF_ERROR(WithContext(Read(described, read), "its spec is wrong"));
  return read;
}

}  // namespace reprise
