#include "bench/update/random_batch.h"

#include <algorithm>
#include <random>
#include <type_traits>

#include "common/kernels/portable/tape_view.h"
#include "common/spec/spec.h"
#include "common/spec/tape_layout.h"
#include "learner/update/table.h"
#include "replay_server/client/sampler.h"

namespace reprise {
namespace {

void FillObservations(const v1::ObservationSpec& spec, int64_t slots, std::mt19937_64& random, std::byte* column) {
  const int64_t elements = ElementCount(spec.tensor());
  const int levels = spec.tensor().data_type() == v1::DATA_TYPE_BOOL ? 2 : (IsImage(spec) ? 256 : 5);
  std::normal_distribution<float> normal;
  kernels::WithElements(column, static_cast<kernels::Element>(spec.tensor().data_type()), [&]<typename T>(const T*) {
    auto* values = reinterpret_cast<T*>(column);
    for (int64_t i = 0; i < slots * elements; ++i) {
      const int count = spec.categories().empty() ? levels : spec.categories(static_cast<int>(i % elements));
      values[i] = std::is_floating_point_v<T> ? static_cast<T>(normal(random)) : static_cast<T>(random() % count);
    }
  });
}

}  // namespace

std::shared_ptr<std::byte> RandomBatch(const v1::RunConfig& config, const ModelPlan& plan, const Updater& updater,
                                       double end_rate, uint64_t seed) {
  const int64_t items = config.learner().batch_items();
  const auto layout = replay::BatchLayout::Of(ShardTable(config, plan), items);
  std::shared_ptr<std::byte> batch = updater.AllocateBatch(layout.bytes);
  const auto bytes = [&](int column) { return reinterpret_cast<uint8_t*>(batch.get() + layout.row_columns[column]); };
  const auto floats = [&](int64_t offset) { return reinterpret_cast<float*>(batch.get() + offset); };
  auto* actions = reinterpret_cast<int32_t*>(bytes(kActionColumn));

  std::mt19937_64 random(seed);
  std::uniform_real_distribution<float> uniform;
  const int64_t agents = plan.spec.agent_count();
  const int64_t rows = WindowShape::Of(config).rows;
  const int action_count = plan.spec.action_count();
  for (int64_t slot = 0; slot < items * rows * agents; ++slot) {
    const bool has_earlier = slot / agents % rows > 0;
    const bool first = has_earlier && bytes(kStandingColumn)[slot - agents] != v1::STANDING_RUNNING;
    const v1::Standing end = random() % 2 == 0 ? v1::STANDING_TERMINATED : v1::STANDING_TRUNCATED;
    bytes(kPresentColumn)[slot] = 1;
    bytes(kFirstColumn)[slot] = first ? 1 : 0;
    bytes(kStandingColumn)[slot] = uniform(random) < end_rate ? end : v1::STANDING_RUNNING;
    reinterpret_cast<int32_t*>(bytes(kPreviousActionColumn))[slot] =
        has_earlier && !first ? actions[slot - agents] : -1;
    actions[slot] = static_cast<int32_t>(random() % action_count);
    floats(layout.row_columns[kRewardColumn])[slot] = 2 * uniform(random) - 1;
    for (int action = 0; action < action_count; ++action) {
      bytes(kLegalColumn)[slot * action_count + action] = action == actions[slot] || random() % 4 != 0 ? 1 : 0;
    }
  }
  for (int key = 0; key < plan.spec.observations_size(); ++key) {
    FillObservations(plan.spec.observations(key), items * rows * agents, random,
                     batch.get() + layout.row_columns[kObservationColumn + key]);
  }
  if (plan.core) {
    std::generate_n(floats(layout.item_columns[0]), items * agents * plan.StateWidth(),
                    [&] { return uniform(random) - 0.5F; });
  }
  std::generate_n(floats(layout.weights), items, [&] { return uniform(random); });
  return batch;
}

}  // namespace reprise
