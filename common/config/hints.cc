#include "common/config/hints.h"

#include <array>
#include <utility>

#include "absl/strings/match.h"
#include "common/config/keys.h"

namespace reprise {
namespace {

using Names = std::pair<std::string_view, std::string_view>;

constexpr auto kTheirsAndOurs = std::to_array<Names>({
    {"gamma", "learner.discount"},
    {"lr", "learner.learning_rate"},
    {"batch_size", "learner.batch_items"},
    {"minibatch_size", "ppo.minibatch_sequences"},
    {"n_steps", "ppo.rollout_rows"},
    {"num_steps", "ppo.rollout_rows"},
    {"n_step", "learner.return_steps"},
    {"n_epochs", "ppo.epochs"},
    {"update_epochs", "ppo.epochs"},
    {"ent_coef", "ppo.entropy_weight"},
    {"vf_coef", "ppo.value_weight"},
    {"clip_range", "ppo.clip"},
    {"clip_coef", "ppo.clip"},
    {"lambda", "ppo.gae_lambda"},
    {"max_grad_norm", "learner.max_gradient_norm"},
    {"buffer_size", "replay.capacity_items"},
    {"learning_starts", "replay.min_items"},
    {"tau", "learner.target_step"},
    {"target_update_interval", "learner.target_period_updates"},
    {"n_envs", "actor.env_copies"},
    {"num_envs", "actor.env_copies"},
    {"num_workers", "actor.count"},
    {"hidden_size", "model.width"},
    {"total_timesteps", "stop.env_steps"},
});

constexpr auto kCounterparts = std::to_array<Names>({
    {"learner.batch_items", "ppo.minibatch_sequences"},
    {"replay.window_rows", "ppo.rollout_rows"},
    {"replay.window_rows", "ppo.sequence_rows"},
    {"replay.period_rows", "ppo.rollout_rows"},
    {"replay.ratio", "ppo.epochs"},
    {"replay.min_items", "ppo.batch_rollouts"},
    {"learner.return_steps", "ppo.gae_lambda"},
    {"actor.epsilon", "ppo.entropy_weight"},
    {"learner.value_rescaling", "ppo.normalize_returns"},
    {"learner.push_period_updates", "ppo.max_lag_updates"},
    {"model.mixer_width", "model.width"},
    {"model.central_width", "model.width"},
});

}  // namespace

std::optional<std::string_view> OurNameFor(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('.') + 1);
  for (const auto& [theirs, ours] : kTheirsAndOurs) {
    if (absl::EqualsIgnoreCase(name, theirs)) return ours;
  }
  return std::nullopt;
}

std::optional<std::string_view> Counterpart(std::string_view key, v1::Algorithm algorithm) {
  for (const auto& [one, other] : kCounterparts) {
    if (key == one && Key::Named(other).AppliesTo(algorithm)) return other;
    if (key == other && Key::Named(one).AppliesTo(algorithm)) return one;
  }
  return std::nullopt;
}

}  // namespace reprise
