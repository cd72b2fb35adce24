#include "common/config/rl4j.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/config/layer.h"
#include "common/config/nearest.h"
#include "common/spec/algorithm.h"

namespace reprise {
namespace {

using Kind = YamlNode::Kind;

struct Field {
  std::string_view name;
  std::string_view key;
  // That of RL4J's QLearningConfiguration, but for the seed, which it takes from the clock.
  std::string_view default_value;
};

constexpr auto kFields = std::to_array<Field>({
    {"seed", "seed", "0"},
    {"maxEpochStep", "env.max_episode_steps", "200"},
    {"maxStep", "stop.env_steps", "150000"},
    {"expRepMaxSize", "replay.capacity_items", "150000"},
    {"batchSize", "learner.batch_items", "32"},
    {"targetDqnUpdateFreq", "learner.target_period_updates", "100"},
    {"updateStart", "actor.epsilon_delay_steps", "10"},
    {"rewardFactor", "learner.reward_factor", "1"},
    {"gamma", "learner.discount", "0.99"},
    {"errorClamp", "learner.huber_delta", "1"},
    {"minEpsilon", "actor.epsilon_end", "0.1"},
    {"epsilonNbStep", "actor.epsilon_steps", "10000"},
    {"doubleDQN", "learner.double_q", "false"},
});

// How RL4J learns, and the network of its CartPole example.
constexpr std::string_view kImplied = R"(
algorithm: dqn
model: {core: none, width: 16, encoder_layers: 2, dueling: false, normalize_observations: false}
actor: {count: 1, env_copies: 1, epsilon_schedule: linear, epsilon_start: 1}
replay: {shards: 1, sampling: uniform, burn_in_rows: 0, period_rows: 1}
learner: {learning_rate: 0.0005, learning_rate_decay_updates: 0, max_gradient_norm: 0,
          loss: huber, return_steps: 1, target_step: 1, value_rescaling: false, normalize_rewards: false}
)";

bool IsField(const YamlNode& entry) { return std::ranges::count(kFields, entry.key, &Field::name) > 0; }

absl::Status RefuseUnknownField(const std::string& path, const YamlNode& entry) {
  std::vector<std::string> names;
  for (const Field& field : kFields) names.emplace_back(field.name);
  return Layer(path, /*has_lines=*/true)
      .Error(entry,
             absl::StrCat("unknown key '", entry.key, "' among RL4J's Q-learning fields; the nearest valid key is '",
                          Nearest(entry.key, names), "'. Reprise's own keys go after the file, as key=value"));
}

// The field's value as the setting of one of our keys.
YamlNode Translate(const Field& field, YamlNode value) {
  value.key = field.key;
  constexpr double kLargestClamp = 1e30;
  if (double clamp = 0; field.name == "errorClamp" && absl::SimpleAtod(value.text, &clamp) &&
                        (std::isnan(clamp) || clamp > kLargestClamp)) {
    return {.kind = Kind::kPlain, .text = "squared", .key = "learner.loss"};
  }
  if (int64_t seed = 0; field.name == "seed" && absl::SimpleAtoi(value.text, &seed)) {
    value.text = absl::StrCat(seed & std::numeric_limits<int64_t>::max());  // Java's may be negative.
  }
  return value;
}

// The keys that follow from a field other than by taking its value.
void Derive(v1::RunConfig& config, KeyOrigins& origins) {
  const int batch = config.learner().batch_items();
  config.mutable_replay()->set_min_items(
      std::min(config.actor().epsilon_delay_steps(), std::numeric_limits<int64_t>::max() - batch) + batch);
  origins["replay.min_items"] = origins.at("actor.epsilon_delay_steps");
  // The example's L2 was chosen when DL4J added it to the batch's summed gradient. Added to the mean, it outweighs the
  // example's rewards of 0.01, and nothing is learnt.
  config.mutable_learner()->set_weight_decay(0.001 / batch);
  // Its ε would reach 0 after epsilonNbStep steps, and stops at minEpsilon on the way.
  config.mutable_actor()->set_epsilon_steps(config.actor().epsilon_steps() * (1 - config.actor().epsilon_end()));
}

}  // namespace

bool IsRl4jFile(const YamlNode& root) {
  int lead = 0;
  for (const YamlNode& entry : root.children) {
    // Anyone's file may have these two.
    if (entry.key != "seed" && entry.key != "gamma") lead += IsField(entry) ? 1 : -1;
  }
  return lead > 0;
}

absl::StatusOr<KeyOrigins> ApplyRl4jFile(const std::string& path, const YamlNode& root, v1::RunConfig& config) {
  if (const auto unknown = std::ranges::find_if_not(root.children, IsField); unknown != root.children.end()) {
    return RefuseUnknownField(path, *unknown);
  }
  Layer implied(path + " (as an RL4J file)", /*has_lines=*/false);
  ABSL_ASSIGN_OR_RETURN(const YamlNode settings, ParseYaml(kImplied));
  for (const YamlNode& setting : settings.children) ABSL_RETURN_IF_ERROR(implied.Apply(config, "", setting));

  KeyOrigins origins = implied.origins();
  for (const Field& field : kFields) {
    const auto entry = std::ranges::find(root.children, field.name, &YamlNode::key);
    const bool given = entry != root.children.end() && (entry->kind != Kind::kNull || field.name != "seed");
    const YamlNode setting =
        Translate(field, given ? *entry : YamlNode{.kind = Kind::kPlain, .text = std::string(field.default_value)});
    const std::string origin = given ? absl::StrCat(path, ":", entry->line, " (", field.name, ")")
                                     : absl::StrCat(path, " (the default ", field.name, ")");
    if (double clamp = 0; field.name == "errorClamp" && absl::SimpleAtod(setting.text, &clamp) && clamp <= 0) {
      return absl::InvalidArgumentError(absl::StrCat(
          origin, R"(: it must be above 0, or nothing is learnt. For no clamp, write "errorClamp": "NaN")"));
    }
    ABSL_RETURN_IF_ERROR(Layer(origin, /*has_lines=*/false).Apply(config, "", setting));
    origins[setting.key] = origin;
  }
  Derive(config, origins);
  return origins;
}

void FitRl4jReplay(const KeyOrigins& overridden, v1::RunConfig& config) {
  if (IsOnPolicy(config.algorithm())) return;
  v1::ReplayConfig& replay = *config.mutable_replay();
  if (!overridden.contains("replay.ratio")) {
    // One update for each step: a step inserts one row, and an update samples a batch of windows.
    constexpr double kLargestRatio = 1e6;
    replay.set_ratio(
        std::min(kLargestRatio, static_cast<double>(config.learner().batch_items()) * replay.window_rows()));
  }
  if (!overridden.contains("replay.min_items")) {
    replay.set_min_items(std::min(replay.min_items(), replay.capacity_items()));
  }
}

}  // namespace reprise
