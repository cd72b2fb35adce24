#include "common/spec/tape_layout.h"

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "common/spec/agents.h"
#include "common/spec/algorithm.h"
#include "common/spec/spec.h"

namespace reprise {

TapeLayout TapeLayout::Of(v1::Algorithm algorithm, const v1::EnvironmentSpec& spec) {
  TapeLayout layout{.slots = spec.turn_based() ? 1 : spec.agent_count()};
  const auto add = [&](std::string_view name, v1::DataType type, std::vector<int64_t> shape = {}) {
    shape.insert(shape.begin(), layout.slots);
    layout.columns.push_back(MakeTensorSpec(name, type, shape));
    return static_cast<int>(layout.columns.size()) - 1;
  };
  add("legal", v1::DATA_TYPE_BOOL, {MaskWidth(spec)});
  add("present", v1::DATA_TYPE_BOOL);
  add("first", v1::DATA_TYPE_BOOL);
  add("standing", v1::DATA_TYPE_UINT8);
  const v1::DataType word = IsBox(ActionsOf(spec, 0)) ? v1::DATA_TYPE_FLOAT32 : v1::DATA_TYPE_INT32;
  add("previous_action", word, {ActionWords(spec)});
  add("action", word, {ActionWords(spec)});
  add("reward", v1::DATA_TYPE_FLOAT32);
  for (const v1::ObservationSpec& observation : spec.observations()) {
    const v1::TensorSpec& tensor = observation.tensor();
    add(absl::StrCat("observation/", tensor.name()), tensor.data_type(),
        {tensor.shape().begin(), tensor.shape().end()});
  }
  if (spec.has_state() && IsCentralized(algorithm)) {
    layout.state = static_cast<int>(layout.columns.size());
    layout.columns.emplace_back(spec.state().tensor()).set_name("state");
  }
  if (spec.agent_count() > 1) layout.agent = add("agent", v1::DATA_TYPE_INT32);
  if (IsOnPolicy(algorithm)) {
    layout.log_probability = add("log_probability", v1::DATA_TYPE_FLOAT32);
    layout.version = add("version", v1::DATA_TYPE_UINT32);
  }
  return layout;
}

WindowShape WindowShape::Of(const v1::RunConfig& config) {
  const int history = config.model().stacked_frames() - 1;
  if (IsOnPolicy(config.algorithm())) {
    const int rollout = config.ppo().rollout_rows();
    return {.history = history, .rows = history + rollout + 1, .period = rollout};
  }
  return {.history = history,
          .burn_in = config.replay().burn_in_rows(),
          .tail = config.algorithm() == v1::ALGORITHM_DQN ? config.learner().return_steps() : 1,
          .rows = history + config.replay().window_rows(),
          .period = config.replay().period_rows()};
}

int BatchItems(const v1::RunConfig& config) {
  if (!IsOnPolicy(config.algorithm())) return config.learner().batch_items();
  const int rollouts = config.ppo().batch_rollouts();
  return rollouts > 0 ? rollouts : config.actor().count() * config.actor().env_copies();
}

MinibatchShape MinibatchShape::Of(const v1::RunConfig& config) {
  const v1::PpoConfig& ppo = config.ppo();
  const int rows = ppo.sequence_rows() > 0 ? ppo.sequence_rows() : ppo.rollout_rows();
  const int sequences = BatchItems(config) * (ppo.rollout_rows() / rows);
  const int minibatch = ppo.minibatch_sequences() > 0 ? ppo.minibatch_sequences() : (sequences + 3) / 4;
  return {.sequence_rows = rows, .sequences = sequences, .minibatch_sequences = std::min(minibatch, sequences)};
}

}  // namespace reprise
