#include "learner/update/table.h"

#include <algorithm>
#include <vector>

#include "common/spec/spec.h"
#include "common/spec/tape_layout.h"

namespace reprise {
namespace {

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
  const std::vector<v1::TensorSpec> columns = TapeColumns(plan.spec);
  for (const v1::TensorSpec& column : columns) *table.add_row_columns()->mutable_tensor() = column;
  for (const ModelPlan::Image& image : plan.images) {
    table.mutable_row_columns(kObservationColumn + image.key)->set_compressed(true);
  }
  if (plan.core) {
    *table.add_item_columns() =
        MakeTensorSpec("state", v1::DATA_TYPE_FLOAT32, {plan.spec.agent_count(), plan.StateWidth()});
  }
  table.set_window_rows(WindowShape::Of(config).rows);
  table.set_selector(SelectorFor(replay.sampling()));
  if (table.selector() == v1::SELECTOR_PRIORITIZED) table.set_priority_exponent(replay.priority_exponent());
  table.set_capacity_items(share(replay.capacity_items()));
  table.set_capacity_bytes(share(replay.capacity_bytes()));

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

}  // namespace reprise
