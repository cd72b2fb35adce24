#ifndef BENCH_UPDATE_RANDOM_BATCH_H_
#define BENCH_UPDATE_RANDOM_BATCH_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "common/model/plan.h"
#include "learner/update/updater.h"
#include "replay_server/client/sampler.h"
#include "reprise/v1/config.pb.h"

namespace reprise {

// A batch for an updater, laid out as replay would deliver it. It starts as zeros: rows where nobody is present.
struct HostBatch {
  HostBatch(const v1::RunConfig& config, const ModelPlan& plan, const Updater& updater);

  // [items, rows, slots, ...]
  template <typename T>
  T* Column(int index) const {
    return reinterpret_cast<T*>(memory.get() + layout.row_columns[index]);
  }
  // [items, slots, state width], for a model with a core.
  float* states() const { return reinterpret_cast<float*>(memory.get() + layout.item_columns[0]); }
  float* weights() const { return reinterpret_cast<float*>(memory.get() + layout.weights); }

  int64_t items;
  int64_t rows;
  replay::BatchLayout layout;
  std::shared_ptr<std::byte> memory;
};

struct RandomPlay {
  // The chance that a row ends its episode for all agents, and that it does so for one.
  double end_rate = 0;
  double leave_rate = 0;
  // The chance, at each row, that an agent who has not joined its episode yet stays away.
  double late_rate = 0;
  // Each row was played by weights that are 0 to `most_lag` updates older than `updates`.
  int64_t updates = 0;
  int most_lag = 0;
  uint64_t seed = 0;
};

// About a quarter of the actions are illegal. Log-probabilities are near those of an untrained policy.
HostBatch RandomBatch(const v1::RunConfig& config, const ModelPlan& plan, const Updater& updater,
                      const RandomPlay& play);

}  // namespace reprise

#endif  // BENCH_UPDATE_RANDOM_BATCH_H_
