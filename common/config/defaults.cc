#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include "common/config/config.h"
#include "common/config/keys.h"
#include "common/spec/tape_layout.h"

namespace reprise {
namespace {

// Their defaults for DQN are made for single transitions, on which a recurrent core would learn nothing.
constexpr auto kSequenceKeys = std::to_array<std::string_view>(
    {"replay.window_rows", "replay.burn_in_rows", "replay.period_rows", "replay.capacity_items", "replay.min_items",
     "replay.ratio", "learner.batch_items"});

void WidenWindowToHoldReturns(v1::RunConfig& config) {
  const WindowShape window = WindowShape::Of(config);
  const int64_t needed = int64_t{window.burn_in} + window.period + window.tail;
  const double most = v1::ReplayConfig::descriptor()
                          ->FindFieldByNumber(v1::ReplayConfig::kWindowRowsFieldNumber)
                          ->options()
                          .GetExtension(v1::maximum);
  config.mutable_replay()->set_window_rows(
      static_cast<int32_t>(std::clamp<int64_t>(needed, config.replay().window_rows(), static_cast<int64_t>(most))));
}

}  // namespace

void FillDefaults(v1::RunConfig& config) {
  const v1::Algorithm algorithm = config.algorithm();
  const bool dqn = algorithm == v1::ALGORITHM_DQN;
  const bool derive_window = dqn && !config.replay().has_window_rows();
  Key::Named("model.core").Fill(config, algorithm);
  const bool recurrent_dqn = dqn && config.model().core() != v1::CORE_NONE;
  for (const Key& key : Key::All()) {
    const bool as_r2d2 = recurrent_dqn && std::ranges::count(kSequenceKeys, key.name()) > 0;
    if (key.AppliesTo(algorithm)) key.Fill(config, as_r2d2 ? v1::ALGORITHM_R2D2 : algorithm);
  }
  if (derive_window) WidenWindowToHoldReturns(config);

  const int64_t streams = int64_t{config.actor().count()} * config.actor().env_copies();
  if (!config.replay().has_shards() && streams < config.replay().shards()) {
    config.mutable_replay()->set_shards(static_cast<int32_t>(streams));
  }
}

}  // namespace reprise
