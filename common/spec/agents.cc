#include "common/spec/agents.h"

#include <algorithm>
#include <cstddef>
#include <numeric>

#include "absl/strings/str_cat.h"

namespace reprise {
namespace {

int MostOfAnyAgent(const v1::EnvironmentSpec& spec, int (*measure)(const v1::ActionSpec&)) {
  int most = measure(ActionsOf(spec, 0));
  for (int agent = 1; agent < spec.agents_size(); ++agent) most = std::max(most, measure(ActionsOf(spec, agent)));
  return most;
}

}  // namespace

std::string AgentName(const v1::EnvironmentSpec& spec, int agent) {
  return spec.agents().empty() ? absl::StrCat("agent_", agent) : spec.agents(agent).name();
}

std::string AgentType(const v1::EnvironmentSpec& spec, int agent) {
  const std::string name = AgentName(spec, agent);
  const size_t last = name.find_last_not_of("0123456789_- ");
  return last == std::string::npos ? "agent" : name.substr(0, last + 1);
}

std::vector<int> KeysOf(const v1::EnvironmentSpec& spec, int agent) {
  if (!spec.agents().empty() && !spec.agents(agent).observations().empty()) {
    return {spec.agents(agent).observations().begin(), spec.agents(agent).observations().end()};
  }
  std::vector<int> all(spec.observations_size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

v1::ActionSpec ActionsOf(const v1::EnvironmentSpec& spec, int agent) {
  if (!spec.agents().empty() && spec.agents(agent).has_actions()) return spec.agents(agent).actions();
  v1::ActionSpec actions = spec.actions();
  if (!spec.has_actions()) actions.add_choices(spec.action_count());
  return actions;
}

int ActionWords(const v1::ActionSpec& actions) { return actions.choices_size() + actions.lows_size(); }

int MaskWidth(const v1::ActionSpec& actions) {
  return IsBox(actions) ? 1 : std::reduce(actions.choices().begin(), actions.choices().end());
}

int ActionWords(const v1::EnvironmentSpec& spec) { return MostOfAnyAgent(spec, ActionWords); }

int MaskWidth(const v1::EnvironmentSpec& spec) { return MostOfAnyAgent(spec, MaskWidth); }

}  // namespace reprise
