#include "actor/acting/scorekeeper.h"

#include <algorithm>
#include <utility>

#include "actor/acting/stage.h"

namespace reprise {

void Scorekeeper::AddValue(int copy, double q, double epsilon) {
  Copy& kept = copies_[copy];
  if (kept.values++ == 0) kept.first_q = q;
  kept.total_q += q;
  kept.epsilon = epsilon;
}

v1::Episode Scorekeeper::Finish(int copy, absl::Span<const int32_t> seats, absl::Span<const Timestep::Info> infos) {
  const Copy kept = std::exchange(copies_[copy], {});
  v1::Episode episode;
  double total = 0;
  for (int agent = 0; agent < agents_; ++agent) {
    const double earned = std::exchange(returns_[int64_t{copy} * agents_ + agent], 0);
    if (agents_ > 1) episode.add_agent_returns(earned);
    if (seats[agent] == Performer::kTrained) total += earned;
  }
  const auto trained = static_cast<double>(std::ranges::count(seats, Performer::kTrained));
  episode.set_total_reward(team_reward_ == v1::TEAM_REWARD_SUM ? total : total / trained);
  episode.set_steps(kept.steps);
  if (kept.values > 0) {
    episode.mutable_values()->set_epsilon(kept.epsilon);
    episode.mutable_values()->set_first_q(kept.first_q);
    episode.mutable_values()->set_mean_q(kept.total_q / static_cast<double>(kept.values));
  }
  for (const Timestep::Info& info : infos) {
    if (info.copy == copy) (*episode.mutable_info())[info.name] = info.value;
  }
  return episode;
}

}  // namespace reprise
