#include "actor/acting/player.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "common/base/status.h"
#include "common/model/select_action.h"

namespace reprise {

Player::Player(const v1::EnvironmentSpec& spec, std::unique_ptr<PolicyGroup> policy, absl::Span<const double> epsilons,
               uint64_t seed)
    : agents_(spec.agent_count()),
      action_count_(spec.action_count()),
      policy_(std::move(policy)),
      random_(seed),
      acting_(epsilons.size() * agents_),
      first_(acting_.size()),
      previous_actions_(acting_.size()),
      actions_(acting_.size()) {
  for (const double epsilon : epsilons) copies_.push_back({.epsilon = epsilon});
}

int Player::Observe(const Timestep& step, absl::FunctionRef<void(int, v1::Episode)> on_episode) {
  int stepped = 0;
  for (int index = 0; index < copies_.size(); ++index) {
    Copy& copy = copies_[index];
    stepped += copy.is_running ? 1 : 0;
    copy.steps += copy.is_running ? 1 : 0;
    copy.is_running = false;
    for (int slot = index * agents_; slot < (index + 1) * agents_; ++slot) {
      first_[slot] = !acting_[slot];
      previous_actions_[slot] = acting_[slot] ? actions_[slot] : -1;
      acting_[slot] = step.present[slot] && step.standing[slot] == v1::STANDING_RUNNING;
      copy.is_running |= acting_[slot] != 0;
      copy.total_reward += step.reward[slot];
    }
    if (copy.is_running) continue;

    v1::Episode episode;
    episode.set_total_reward(std::exchange(copy.total_reward, 0) / agents_);
    episode.set_steps(std::exchange(copy.steps, 0));
    for (const Timestep::Info& info : step.infos) {
      if (info.copy == index) (*episode.mutable_info())[info.name] = info.value;
    }
    on_episode(index, std::move(episode));
  }
  return stepped;
}

absl::Status Player::Choose(const Timestep& step) {
  ABSL_ASSIGN_OR_RETURN(const float* scores, policy_->Step(step.observations, first_.data(), previous_actions_.data()));
  std::ranges::fill(actions_, 0);
  size_t slot = 0;
  for (const Copy& copy : copies_) {
    for (int agent = 0; agent < agents_; ++agent, ++slot) {
      if (!acting_[slot]) continue;
      const size_t offset = slot * action_count_;
      const std::optional<int32_t> action =
          SelectAction(absl::MakeSpan(scores + offset, action_count_), &step.legal[offset], copy.epsilon, random_);
      if (!action) return absl::InternalError("the model gave an action a score of NaN: look for huge observations");
      actions_[slot] = *action;
    }
  }
  return absl::OkStatus();
}

}  // namespace reprise
