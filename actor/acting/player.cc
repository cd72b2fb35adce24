#include "actor/acting/player.h"

#include <optional>
#include <utility>

#include "common/base/status.h"
#include "common/kernels/portable/action_values.h"
#include "common/spec/agents.h"
#include "common/spec/algorithm.h"

namespace reprise {

Player::Player(const Stage& stage, PlayerOptions options)
    : stage_(stage),
      options_(std::move(options)),
      agents_(stage.plan().spec.agent_count()),
      words_(ActionWords(stage.plan().spec)),
      mask_width_(MaskWidth(stage.plan().spec)),
      random_(options_.seed),
      scorekeeper_(static_cast<int>(options_.epsilons.size()), agents_, stage.config.env().team_reward()),
      running_(options_.epsilons.size()),
      acting_(running_.size() * agents_),
      has_acted_(acting_.size()),
      first_(acting_.size()),
      previous_choices_(acting_.size() * words_),
      choices_(previous_choices_.size()),
      actions_(choices_.size()),
      log_probabilities_(acting_.size()) {
  for (int agent = 0; agent < agents_; ++agent) {
    const v1::ActionSpec actions = ActionsOf(stage.plan().spec, agent);
    has_quantities_ |= IsBox(actions);
    selectors_.emplace_back(actions);
  }
  while (seats_.size() < acting_.size()) seats_.insert(seats_.end(), stage.seats.begin(), stage.seats.end());
  for (int32_t performer = 0; performer < std::ssize(stage.performers); ++performer) {
    first_calls_.push_back(static_cast<int>(calls_.size()));
    for (int network = 0; network < std::ssize(stage.performers[performer].plan.networks); ++network) {
      calls_.push_back({.performer = performer, .network = network});
    }
  }
}

absl::StatusOr<std::unique_ptr<Player>> Player::Create(const Stage& stage, PlayerOptions options) {
  std::unique_ptr<Player> player(new Player(stage, std::move(options)));
  for (const Performer& performer : stage.performers) {
    ABSL_ASSIGN_OR_RETURN(player->groups_.emplace_back(),
                          performer.policy->AddGroup(static_cast<int>(player->running_.size())));
  }
  return player;
}

int Player::Observe(const Timestep& step, absl::FunctionRef<void(int, v1::Episode)> on_episode) {
  scorekeeper_.AddRewards(step.reward);
  int stepped = 0;
  for (int copy = 0; copy < std::ssize(running_); ++copy) {
    if (running_[copy]) {
      ++stepped;
      scorekeeper_.AddStep(copy);
    } else if (options_.seat) {
      std::ranges::copy(stage_.seats, SeatsOf(copy).begin());
      options_.seat(copy, SeatsOf(copy));
      calls_are_stale_ = true;
    }
    bool is_running = false;
    for (int64_t slot = int64_t{copy} * agents_; slot < int64_t{copy + 1} * agents_; ++slot) {
      const bool has_acted = has_acted_[slot] != 0;
      first_[slot] = !has_acted;
      for (int64_t word = slot * words_; word < (slot + 1) * words_; ++word) {
        previous_choices_[word] = has_acted ? choices_[word] : kNoAction;
      }
      const uint8_t standing = step.present[slot] ? step.standing[slot] : uint8_t{v1::STANDING_UNSPECIFIED};
      acting_[slot] = standing == v1::STANDING_RUNNING;
      has_acted_[slot] = acting_[slot] || (has_acted && standing == v1::STANDING_WAITING);
      is_running |= acting_[slot] != 0;
    }
    running_[copy] = is_running;
    if (!is_running) on_episode(copy, scorekeeper_.Finish(copy, SeatsOf(copy), step.infos));
  }
  return stepped;
}

// Where all act at once, slots that are idle are stepped too: the same shapes at every step cost less.
void Player::PlanCalls() {
  const bool turn_based = stage_.plan().spec.turn_based();
  calls_are_stale_ = turn_based;
  random_slots_.clear();
  for (Call& call : calls_) call.slots.clear();
  for (int32_t slot = 0; slot < std::ssize(seats_); ++slot) {
    if (turn_based && !acting_[slot]) continue;
    const int32_t performer = seats_[slot];
    if (performer == Performer::kRandom) {
      random_slots_.push_back(slot);
    } else {
      calls_[first_calls_[performer] + stage_.performers[performer].plan.network_of[slot % agents_]].slots.push_back(
          slot);
    }
  }
}

absl::Status Player::Choose(const Timestep& step) {
  if (calls_are_stale_) PlanCalls();
  for (const std::unique_ptr<PolicyGroup>& group : groups_) {
    ABSL_RETURN_IF_ERROR(group->Observe(step.observations, first_.data(), previous_choices_.data()));
  }
  for (const Call& call : calls_) {
    if (!call.slots.empty()) ABSL_RETURN_IF_ERROR(Answer(call, step));
  }
  for (const int32_t slot : random_slots_) {
    if (acting_[slot])
      selectors_[slot % agents_].Any(&step.legal[slot * mask_width_], random_, &choices_[slot * words_]);
  }
  for (int64_t slot = 0; has_quantities_ && slot < std::ssize(acting_); ++slot) {
    selectors_[slot % agents_].Convert(&choices_[slot * words_], &actions_[slot * words_]);
  }
  return absl::OkStatus();
}

absl::Status Player::Answer(const Call& call, const Timestep& step) {
  const ModelPlan& plan = stage_.performers[call.performer].plan;
  const NetworkPlan& network = plan.networks[call.network];
  const bool is_trained = call.performer == Performer::kTrained;
  const bool samples = options_.is_training && IsOnPolicy(plan.algorithm);
  const bool notes_values = options_.is_training && is_trained && plan.algorithm == v1::ALGORITHM_DQN;
  ABSL_ASSIGN_OR_RETURN(const Scores scores, groups_[call.performer]->Step(call.network, call.slots, notes_values));

  const ActionSelector& selector = selectors_[network.agents[0]];
  const kernels::ActionSpace space{network.actions.choices().data(), ActionWords(network.actions),
                                   static_cast<int>(network.action.back().outputs)};
  for (int64_t row = 0; row < std::ssize(call.slots); ++row) {
    const int32_t slot = call.slots[row];
    if (!acting_[slot]) continue;
    const float* outputs = scores.actions + row * space.outputs;
    const uint8_t* legal = &step.legal[slot * mask_width_];
    int32_t* words = &choices_[slot * words_];
    const double epsilon = is_trained ? options_.epsilons[slot / agents_] : 0;
    const std::optional<float> drawn = samples ? selector.Sample(outputs, legal, random_, words) : std::nullopt;
    if (samples ? !drawn : !selector.Best(outputs, legal, epsilon, random_, words)) {
      return absl::InternalError("the model gave an action a score of NaN: look for huge observations");
    }
    log_probabilities_[slot] = drawn.value_or(0);
    if (notes_values) {
      const kernels::QHeads heads{.value = scores.values, .advantage = scores.actions};
      scorekeeper_.AddValue(slot / agents_, heads.BestQ(space, row, heads, legal), epsilon);
    }
  }
  return absl::OkStatus();
}

}  // namespace reprise
