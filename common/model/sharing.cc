#include "common/model/sharing.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/status.h"
#include "common/spec/agents.h"
#include "common/spec/algorithm.h"
#include "common/spec/spec.h"

namespace reprise {
namespace {

using AgentMap = google::protobuf::Map<std::string, v1::Value>;

// The entry for the agent's name, or else for its type.
std::string Lookup(const AgentMap& map, const v1::EnvironmentSpec& spec, int agent) {
  for (const std::string& key : {AgentName(spec, agent), AgentType(spec, agent)}) {
    if (const auto found = map.find(key); found != map.end()) return found->second.text();
  }
  return "";
}

absl::Status CheckNames(std::string_view setting, const AgentMap& map, const v1::EnvironmentSpec& spec) {
  std::set<std::string> known;
  for (int agent = 0; agent < spec.agent_count(); ++agent)
    known.insert({AgentName(spec, agent), AgentType(spec, agent)});
  for (const auto& [name, value] : map) {
    if (known.contains(name)) continue;
    return absl::InvalidArgumentError(
        absl::StrCat(setting, " names '", name, "', but the agents and their types are ", absl::StrJoin(known, ", ")));
  }
  return absl::OkStatus();
}

std::string Spaces(const v1::EnvironmentSpec& spec, int agent) {
  const auto key = [&](std::string* out, int index) { out->append(Describe(spec.observations(index))); };
  return absl::StrCat("{", absl::StrJoin(KeysOf(spec, agent), ", ", key), "}, ", Describe(ActionsOf(spec, agent)));
}

}  // namespace

absl::StatusOr<std::vector<WeightGroup>> ShareWeights(const v1::AgentsConfig& config, const v1::EnvironmentSpec& spec) {
  ABSL_RETURN_IF_ERROR(CheckNames("agents.weights", config.weights(), spec));
  ABSL_RETURN_IF_ERROR(CheckNames("agents.policies", config.policies(), spec));
  std::vector<WeightGroup> groups;
  // Agents of one name whose spaces differ are of different types. The first of each lends its name.
  std::map<std::pair<std::string, std::string>, std::string> types;
  std::set<std::string> taken;
  for (int agent = 0; agent < spec.agent_count(); ++agent) {
    if (!FixedPolicy(config, spec, agent).empty()) continue;
    const std::string spaces = Spaces(spec, agent);
    std::string name = Lookup(config.weights(), spec, agent);
    if (name.empty() && config.sharing() == v1::SHARING_SEPARATE) name = AgentName(spec, agent);
    if (name.empty()) {
      const std::string type = AgentType(spec, agent);
      const std::string own = AgentName(spec, agent) == type ? type + "_" : AgentName(spec, agent);
      name = types.try_emplace({type, spaces}, taken.insert(type).second ? type : own).first->second;
    }
    auto group = std::ranges::find(groups, name, &WeightGroup::name);
    if (group == groups.end()) group = groups.insert(group, {.name = name});
    group->agents.push_back(agent);
    if (const int first = group->agents[0]; Spaces(spec, first) != spaces) {
      return absl::InvalidArgumentError(
          absl::StrCat("agents that share the weights '", name, "' need the same spaces, but ", AgentName(spec, first),
                       " has ", Spaces(spec, first), " and ", AgentName(spec, agent), " has ", spaces));
    }
  }
  if (groups.empty()) return absl::InvalidArgumentError("agents.policies leaves no agent to learn");
  return groups;
}

std::string FixedPolicy(const v1::AgentsConfig& config, const v1::EnvironmentSpec& spec, int agent) {
  return Lookup(config.policies(), spec, agent);
}

bool IsSelfPlay(const v1::RunConfig& config, const v1::EnvironmentSpec& spec) {
  if (spec.agent_count() == 1) return false;
  if (config.agents().self_play() != v1::SELF_PLAY_AUTO) return config.agents().self_play() == v1::SELF_PLAY_ON;
  return spec.competitive() && config.agents().policies().empty() && !IsTeam(config.algorithm()) &&
         config.env().team_reward() != v1::TEAM_REWARD_SUM;
}

}  // namespace reprise
