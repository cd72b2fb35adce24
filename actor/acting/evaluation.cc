#include "actor/acting/evaluation.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <map>
#include <string>
#include <utility>

#include "common/spec/agents.h"

namespace reprise {
namespace {

void AddAgentScores(absl::Span<const v1::Episode> episodes, const v1::EnvironmentSpec& spec,
                    absl::Span<const int32_t> seats, v1::Evaluation& evaluation) {
  for (int agent = 0; agent < spec.agent_count(); ++agent) evaluation.add_agents()->set_name(AgentName(spec, agent));
  for (size_t index = 0; index < episodes.size(); ++index) {
    const auto& returns = episodes[index].agent_returns();
    for (int agent = 0; agent < returns.size(); ++agent) {
      if (!seats.empty() && agent != seats[index % seats.size()]) continue;
      v1::AgentScore& score = *evaluation.mutable_agents(agent);
      score.set_episodes(score.episodes() + 1);
      score.set_mean_return(score.mean_return() +
                            (returns[agent] - score.mean_return()) / static_cast<double>(score.episodes()));
      if (seats.empty()) continue;
      if (std::ranges::max(returns) > returns[agent]) {
        score.set_losses(score.losses() + 1);
      } else if (std::ranges::min(returns) == returns[agent]) {
        score.set_draws(score.draws() + 1);
      } else {
        score.set_wins(score.wins() + 1);
      }
    }
  }
}

}  // namespace

v1::Evaluation Summarize(absl::Span<const v1::Episode> episodes, const v1::EnvironmentSpec& spec,
                         absl::Span<const int32_t> seats) {
  double total = 0;
  double steps = 0;
  std::map<std::string, std::pair<double, int>> infos;
  for (const v1::Episode& episode : episodes) {
    total += episode.total_reward();
    steps += static_cast<double>(episode.steps());
    for (const auto& [name, value] : episode.info()) {
      auto& [sum, count] = infos[name];
      sum += value;
      ++count;
    }
  }
  const auto count = static_cast<double>(episodes.size());
  double squares = 0;
  for (const v1::Episode& episode : episodes) squares += std::pow(episode.total_reward() - total / count, 2);

  v1::Evaluation evaluation;
  evaluation.set_episodes(std::ssize(episodes));
  evaluation.set_mean_return(total / count);
  evaluation.set_return_deviation(std::sqrt(squares / count));
  evaluation.set_mean_steps(steps / count);
  for (const auto& [name, info] : infos) (*evaluation.mutable_info())[name] = info.first / info.second;
  if (spec.agent_count() > 1) AddAgentScores(episodes, spec, seats, evaluation);
  return evaluation;
}

}  // namespace reprise
