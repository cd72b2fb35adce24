#include "learner/update/table.h"

#include <algorithm>
#include <vector>

#include "common/spec/algorithm.h"
#include "common/spec/spec.h"
#include "common/spec/tape_layout.h"

namespace reprise {
namespace {

constexpr int kRolloutBatches = 4;

v1::Selector SelectorFor(v1::Sampling sampling) {
  switch (sampling) {
    case v1::SAMPLING_UNIFORM:
      return v1::SELECTOR_UNIFORM;
    case v1::SAMPLING_FIFO:
      return v1::SELECTOR_FIFO;
    default:
      return v1::SELECTOR_PRIORITIZED;
  }
}

}  // namespace

double SamplesPerInsert(const v1::RunConfig& config) {
  const v1::ReplayConfig& replay = config.replay();
  return replay.sampling() == v1::SAMPLING_FIFO ? 0 : replay.ratio() * replay.period_rows() / replay.window_rows();
}

v1::TableSpec ShardTable(const v1::RunConfig& config, const ModelPlan& plan) {
  const v1::ReplayConfig& replay = config.replay();
  const auto share = [&](int64_t total) { return (total - 1) / replay.shards() + 1; };
  v1::TableSpec table;
  table.set_name(kTapeTable);
  for (const v1::TensorSpec& column : plan.tape.columns) *table.add_row_columns()->mutable_tensor() = column;
  for (const EncoderPlan* encoders : plan.Encoders()) {
    for (const int key : encoders->PixelKeys())
      table.mutable_row_columns(kObservationColumn + key)->set_compressed(true);
  }
  if (plan.StateWidth() > 0) {
    *table.add_item_columns() = MakeTensorSpec("state", v1::DATA_TYPE_FLOAT32, {plan.tape.slots, plan.StateWidth()});
  }
  table.set_window_rows(WindowShape::Of(config).rows);
  table.set_capacity_bytes(share(replay.capacity_bytes()));
  if (IsOnPolicy(config.algorithm())) {
    // Actors are paced, so this is only a bound. Any one shard can hold all that is in play.
    table.set_selector(v1::SELECTOR_FIFO);
    table.set_transient(true);
    table.set_capacity_items(kRolloutBatches *
                             (BatchItems(config) + int64_t{config.actor().count()} * config.actor().env_copies()));
    return table;
  }
  table.set_selector(SelectorFor(replay.sampling()));
  table.set_transient(table.selector() == v1::SELECTOR_FIFO);
  if (table.selector() == v1::SELECTOR_PRIORITIZED) table.set_priority_exponent(replay.priority_exponent());
  table.set_capacity_items(share(replay.capacity_items()));

  // Actors complete an item for all their copies at once. The slack lets the learner work through such a burst while
  // they play the next.
  v1::LimiterSpec& limiter = *table.mutable_limiter();
  const auto burst = static_cast<double>(share(int64_t{config.actor().count()} * config.actor().env_copies()));
  limiter.set_min_items(share(replay.min_items()));
  limiter.set_samples_per_insert(SamplesPerInsert(config));
  limiter.set_slack_items(
      std::max(burst * SamplesPerInsert(config), (kPrefetchBatches + 1.0) * config.learner().batch_items()));
  return table;
}

kernels::TapeView ViewBatch(const ModelPlan& plan, const WindowShape& window, int items,
                            absl::Span<const void* const> columns) {
  return {.items = items,
          .window = window.rows,
          .agents = plan.tape.slots,
          .begin = window.history,
          .steps = window.rows - window.history,
          .mask_width = static_cast<int>(plan.tape.columns[kLegalColumn].shape(1)),
          .action_words = static_cast<int>(plan.tape.columns[kActionColumn].shape(1)),
          .legal = static_cast<const uint8_t*>(columns[kLegalColumn]),
          .present = static_cast<const uint8_t*>(columns[kPresentColumn]),
          .first = static_cast<const uint8_t*>(columns[kFirstColumn]),
          .standing = static_cast<const uint8_t*>(columns[kStandingColumn]),
          .action = static_cast<const int32_t*>(columns[kActionColumn]),
          .reward = static_cast<const float*>(columns[kRewardColumn])};
}

}  // namespace reprise
