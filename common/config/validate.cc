#include <algorithm>
#include <initializer_list>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/status.h"
#include "common/config/config.h"
#include "common/config/emit.h"
#include "common/config/idle_keys.h"
#include "common/config/keys.h"
#include "common/config/yaml_tree.h"
#include "common/spec/algorithm.h"
#include "common/spec/tape_layout.h"

namespace reprise {
namespace {

// Says `problem`, and where those of `keys` that the user set came from.
absl::Status Refuse(const KeyOrigins& origins, std::initializer_list<std::string> keys, std::string problem) {
  for (const std::string& key : keys) {
    if (origins.contains(key)) absl::StrAppend(&problem, "\n  ", origins.at(key), " sets ", key);
  }
  return absl::InvalidArgumentError(problem);
}

int64_t Streams(const v1::RunConfig& config) { return int64_t{config.actor().count()} * config.actor().env_copies(); }

absl::Status CheckReplay(const v1::RunConfig& config, const KeyOrigins& origins) {
  const v1::ReplayConfig& replay = config.replay();
  const WindowShape window = WindowShape::Of(config);
  const bool dqn = config.algorithm() == v1::ALGORITHM_DQN;
  const std::string tail_key = dqn ? "learner.return_steps" : "";
  if (window.burn_in >= replay.window_rows() || window.loss_rows() < 1) {
    return Refuse(origins, {"replay.window_rows", "replay.burn_in_rows", tail_key},
                  absl::StrCat("replay.window_rows (", replay.window_rows(), ") must be at least replay.burn_in_rows (",
                               window.burn_in, ") + ", dqn ? absl::StrCat(tail_key, " (", window.tail, ") + 1") : "2",
                               ", or no row is left to learn from"));
  }
  if (window.period > window.loss_rows()) {
    return Refuse(origins, {"replay.period_rows", "replay.window_rows", "replay.burn_in_rows", tail_key},
                  absl::StrCat("replay.period_rows (", window.period,
                               ") must be at most replay.window_rows - replay.burn_in_rows - ", dqn ? tail_key : "1",
                               " (", window.loss_rows(), "), or some rows miss every loss"));
  }
  if (replay.min_items() > replay.capacity_items()) {
    return Refuse(origins, {"replay.min_items", "replay.capacity_items"},
                  absl::StrCat("replay.min_items (", replay.min_items(), ") must be at most replay.capacity_items (",
                               replay.capacity_items(), "), or learning never starts"));
  }
  return absl::OkStatus();
}

absl::Status CheckRollouts(const v1::RunConfig& config, const KeyOrigins& origins) {
  constexpr int kMostRollouts = 65536;
  constexpr int64_t kMostSequences = int64_t{1} << 30;
  const v1::PpoConfig& ppo = config.ppo();
  if (ppo.sequence_rows() > 0 && ppo.rollout_rows() % ppo.sequence_rows() != 0) {
    return Refuse(origins, {"ppo.sequence_rows", "ppo.rollout_rows"},
                  absl::StrCat("ppo.sequence_rows (", ppo.sequence_rows(), ") must divide ppo.rollout_rows (",
                               ppo.rollout_rows(), ")"));
  }
  const int64_t rollouts = BatchItems(config);
  if (rollouts > kMostRollouts) {
    return Refuse(origins, {"ppo.batch_rollouts", "actor.count", "actor.env_copies"},
                  absl::StrCat("a batch may have at most ", kMostRollouts, " rollouts, and actor.count x ",
                               "actor.env_copies gives it ", rollouts, "; set ppo.batch_rollouts"));
  }
  if (ppo.sequence_rows() > 0 && rollouts * (ppo.rollout_rows() / ppo.sequence_rows()) > kMostSequences) {
    return Refuse(origins, {"ppo.batch_rollouts", "ppo.rollout_rows", "ppo.sequence_rows"},
                  absl::StrCat("a batch may have at most ", kMostSequences,
                               " sequences; lower ppo.rollout_rows or ppo.batch_rollouts"));
  }
  const int64_t fresh_batches = std::max(1, ppo.max_lag_updates() - 1);
  const int64_t fresh_rollouts = rollouts * fresh_batches;
  if (Streams(config) > fresh_rollouts) {
    return Refuse(origins, {"actor.count", "actor.env_copies", "ppo.batch_rollouts", "ppo.max_lag_updates"},
                  absl::StrCat("actor.count x actor.env_copies (", Streams(config),
                               ") must be at most ppo.batch_rollouts x max(1, ppo.max_lag_updates - 1) (",
                               fresh_rollouts, "), or most rows are too old to learn from; set ppo.batch_rollouts=",
                               (Streams(config) + fresh_batches - 1) / fresh_batches, " or more"));
  }
  return absl::OkStatus();
}

absl::Status CheckActors(const v1::RunConfig& config, const KeyOrigins& origins) {
  if (Streams(config) < config.replay().shards()) {
    return Refuse(
        origins, {"replay.shards", "actor.count", "actor.env_copies"},
        absl::StrCat("replay.shards (", config.replay().shards(), ") must be at most actor.count x actor.env_copies (",
                     Streams(config), "), or a shard stays empty"));
  }
  const v1::ActorConfig& actor = config.actor();
  if (actor.epsilon_schedule() == v1::EPSILON_SCHEDULE_EXPONENTIAL &&
      std::min(actor.epsilon_start(), actor.epsilon_end()) <= 0) {
    return Refuse(origins, {"actor.epsilon_schedule", "actor.epsilon_start", "actor.epsilon_end"},
                  "an exponential actor.epsilon_schedule needs actor.epsilon_start and actor.epsilon_end above 0");
  }
  return absl::OkStatus();
}

absl::Status CheckAgents(const v1::AgentsConfig& agents, const KeyOrigins& origins) {
  constexpr double kRounding = 1e-12;
  if (agents.past_share() + agents.random_share() > 1 + kRounding) {
    return Refuse(origins, {"agents.past_share", "agents.random_share"},
                  absl::StrCat("agents.past_share (", agents.past_share(), ") + agents.random_share (",
                               agents.random_share(), ") must be at most 1"));
  }
  for (const auto& [key, map] :
       {std::pair{"agents.weights", &agents.weights()}, std::pair{"agents.policies", &agents.policies()}}) {
    for (const auto& [agent, value] : *map) {
      if (!value.text().empty()) continue;
      const std::string entry = absl::StrCat(key, ".", agent);
      return Refuse(origins, {key, entry}, absl::StrCat(entry, " must be text, not ", ToYamlLine(value)));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckObservations(const v1::RunConfig& config, const KeyOrigins& origins) {
  if (!config.env().resize().empty() && config.env().resize_size() != 2) {
    return Refuse(origins, {"env.resize"}, "env.resize must be a height and a width, as in [84, 84]");
  }
  for (const auto& [name, encoder] : config.model().encoders()) {
    const auto refuse = [&, prefix = absl::StrCat("model.encoders.", name, ".")](const char* key, const char* problem) {
      return Refuse(origins, {prefix + key, prefix + "kind"}, absl::StrCat(prefix, key, " ", problem));
    };
    const bool may_convolve = encoder.kind() == v1::ENCODER_KIND_CNN || encoder.kind() == v1::ENCODER_KIND_AUTO;
    if (encoder.channels() != v1::CHANNELS_AUTO && !may_convolve) return refuse("channels", "applies only to a cnn");
    if (encoder.cell() == v1::CORE_NONE) return refuse("cell", "must be lstm or gru");
    if (encoder.cell() != v1::EncoderConfig().cell() && encoder.kind() != v1::ENCODER_KIND_LOOKBACK) {
      return refuse("cell", "applies only to a lookback encoder");
    }
  }
  return absl::OkStatus();
}

// A key that was changed but has no effect would let the user believe that it had one.
absl::Status CheckApplicable(const v1::RunConfig& config, const KeyOrigins& origins) {
  const std::vector<IdleKey> idle = IdleKeys(config);
  if (idle.empty()) return absl::OkStatus();
  return Refuse(origins, {idle[0].name, idle[0].cause}, absl::StrCat(idle[0].name, " applies only ", idle[0].needs));
}

}  // namespace

absl::Status ValidateConfig(const v1::RunConfig& config, const KeyOrigins& origins) {
  if (config.env().name().empty()) {
    return absl::InvalidArgumentError("env.name is required, as in env.name=gymnasium:CartPole-v1");
  }
  ABSL_RETURN_IF_ERROR(IsOnPolicy(config.algorithm()) ? CheckRollouts(config, origins) : CheckReplay(config, origins));
  ABSL_RETURN_IF_ERROR(CheckActors(config, origins));
  ABSL_RETURN_IF_ERROR(CheckAgents(config.agents(), origins));
  ABSL_RETURN_IF_ERROR(CheckObservations(config, origins));
  ABSL_RETURN_IF_ERROR(CheckApplicable(config, origins));
  if (ToYaml(config).size() > kMaxYamlBytes) {  // The run could never be read back.
    return absl::InvalidArgumentError(
        absl::StrCat("the whole configuration is over the limit of ", kMaxYamlBytes / 1024, " KiB"));
  }
  return absl::OkStatus();
}

absl::Status CheckResumable(const v1::RunConfig& stored, const v1::RunConfig& requested) {
  std::vector<std::string> changes, remedies;
  for (const Key& key : Key::All()) {
    if (!key.fixed() || !key.AppliesTo(stored.algorithm()) || !key.AppliesTo(requested.algorithm())) continue;
    const std::string before = key.Line(stored);
    const std::string after = key.Line(requested);
    if (before == after) continue;
    changes.push_back(absl::StrCat(key.name(), " from ", before, " to ", after));
    remedies.push_back(absl::StrCat(key.name(), "=", before));
  }
  if (changes.empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("the run's checkpoints depend on keys that cannot change: ", absl::StrJoin(changes, "; "),
                   ". To use them, set ", absl::StrJoin(remedies, " and ")));
}

}  // namespace reprise
