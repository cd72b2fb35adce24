// The first half of a PPO update: from a batch of rollouts and their values to advantages and returns.
#ifndef COMMON_KERNELS_PORTABLE_ADVANTAGES_H_
#define COMMON_KERNELS_PORTABLE_ADVANTAGES_H_

#include <cmath>
#include <cstdint>

#include "common/kernels/portable/adam.h"
#include "common/kernels/portable/learners.h"

namespace reprise::kernels {

// The critic's output is (value - mean) / deviation. All zeros stand for no scaling.
struct ReturnScale {
  float mean;
  float deviation;
  float batches;

  REPRISE_PORTABLE float Deviation() const { return batches > 0 ? deviation : 1; }
  REPRISE_PORTABLE float Value(float output) const { return mean + Deviation() * output; }
  REPRISE_PORTABLE float Output(float value) const { return (value - mean) / Deviation(); }
};

// Puts a value head's output where its rows lie on the tape.
struct PlaceValues {
  TapeView tape;
  Owners owners;
  int network;
  const float* outputs;  // [steps, sequences]
  float* values;

  int64_t rows() const { return tape.steps; }

  template <typename Lanes>
  REPRISE_PORTABLE void operator()(int64_t step, Lanes lanes) const {
    for (int sequence = lanes.index; sequence < tape.sequences(); sequence += Lanes::kCount) {
      const int64_t at = tape.At(static_cast<int>(step), sequence);
      if (tape.present[at] && owners.At(at) == network) values[at] = outputs[step * tape.sequences() + sequence];
    }
  }
};

// Of some numbers: their mean, and the sum of their squared differences from it.
struct Spread {
  float mean;
  float squares;

  REPRISE_PORTABLE void Add(float x, float share) {
    const float gap = x - mean;
    mean += gap * share;
    squares += gap * (x - mean);
  }
};

// Of one unit's rollout, or of all those with one ReturnScale.
struct RolloutFigures {
  int32_t scale;
  // Rows in the loss, and rows left out for their age.
  float rows;
  float stale_rows;
  Spread advantages;
  Spread returns;
};

// Generalised advantage estimation (Schulman et al., 2016), for each row t but the last where a unit acts:
//
//   advantage[t] = r[t] + γ V[t+1] - V[t] + γ λ advantage[t+1],   return[t] = advantage[t] + V[t]
//
// where V[t+1] is 0 after a termination, and advantage[t+1] is 0 after any end of an episode and of the rollout.
struct EstimateAdvantages {
  using Chunk = Chunks<32>;

  Units units;
  // Of the return scales. Left empty for a team.
  Owners owners;
  const ReturnScale* scales;
  const float* outputs;
  const uint32_t* versions;
  const StepState* state;
  uint32_t max_lag;
  float discount;
  float lambda;
  float* advantages;
  float* returns;
  uint8_t* in_loss;
  RolloutFigures* figures;  // [items, units]

  REPRISE_PORTABLE int64_t rollouts() const { return int64_t{units.tape.items} * units.per_item(); }
  int64_t rows() const { return Chunk::Count(rollouts()); }

  template <typename Lanes>
  REPRISE_PORTABLE void operator()(int64_t row, Lanes lanes) const {
    for (int i = lanes.index; i < Chunk::Size(row, rollouts()); i += Lanes::kCount) {
      const auto rollout = static_cast<int>(Chunk::Begin(row) + i);
      figures[rollout] = Estimate(rollout / units.per_item(), rollout % units.per_item());
    }
  }

  REPRISE_PORTABLE RolloutFigures Estimate(int item, int unit) const {
    RolloutFigures sums{};
    float advantage = 0;
    for (int step = units.tape.steps - 2; step >= 0; --step) {
      const int64_t at = units.At(step, item, unit);
      in_loss[at] = 0;
      if (!units.Acts(at)) {
        advantage = 0;
        continue;
      }
      sums.scale = owners.At(at);
      const ReturnScale scale = scales[sums.scale];
      const int64_t next = at + units.tape.agents;
      const float value = scale.Value(outputs[at]);
      const float next_value = units.Bootstraps(next) ? scale.Value(outputs[next]) : 0;
      advantage = units.Reward(at) + discount * next_value - value + discount * lambda * advantage;
      advantages[at] = advantage;
      returns[at] = advantage + value;
      if (static_cast<uint32_t>(state->updates) - versions[at] > max_lag) {
        sums.stale_rows += 1;
        continue;
      }
      in_loss[at] = 1;
      const float share = 1 / ++sums.rows;
      sums.advantages.Add(advantage, share);
      sums.returns.Add(advantage + value, share);
    }
    return sums;
  }
};

// Pools the rollouts of each ReturnScale, and moves that towards their returns.
struct PoolRollouts {
  static constexpr float kLeastRate = 0.02F;
  // Rewards are about 1 by now. Before the first, returns are only the critic's own noise.
  static constexpr float kLeastDeviation = 1e-2F;

  const RolloutFigures* rollouts;
  int64_t rollout_count;
  int scale_count;
  bool move_scales;
  ReturnScale* scales;
  RolloutFigures* pooled;  // [scales]

  int64_t rows() const { return scale_count; }

  template <typename Lanes>
  REPRISE_PORTABLE void operator()(int64_t index, Lanes lanes) const {
    const auto total = [&](auto term) {
      float sum = 0;
      for (int64_t i = lanes.index; i < rollout_count; i += Lanes::kCount) {
        sum += rollouts[i].scale == index ? term(rollouts[i]) : 0;
      }
      return lanes.Sum(sum);
    };
    RolloutFigures all{.scale = static_cast<int32_t>(index),
                       .rows = total([](const RolloutFigures& one) { return one.rows; }),
                       .stale_rows = total([](const RolloutFigures& one) { return one.stale_rows; })};
    const auto pool = [&](Spread RolloutFigures::* member) {
      const float mean =
          total([&](const RolloutFigures& one) { return one.rows * (one.*member).mean; }) / fmaxf(all.rows, 1);
      return Spread{mean, total([&](const RolloutFigures& one) {
                      const float gap = (one.*member).mean - mean;
                      return (one.*member).squares + one.rows * gap * gap;
                    })};
    };
    all.advantages = pool(&RolloutFigures::advantages);
    all.returns = pool(&RolloutFigures::returns);
    if (lanes.index != 0) return;
    pooled[index] = all;
    if (!move_scales || all.rows == 0 || !(all.returns.squares < INFINITY)) return;
    const ReturnScale old = scales[index];
    const float rate = fmaxf(1 / (old.batches + 1), kLeastRate);
    const float gap = all.returns.mean - old.mean;
    const float variance =
        (1 - rate) * (old.deviation * old.deviation + rate * gap * gap) + rate * all.returns.squares / all.rows;
    scales[index] = {old.mean + rate * gap, fmaxf(sqrtf(variance), kLeastDeviation), old.batches + 1};
  }
};

}  // namespace reprise::kernels

#endif  // COMMON_KERNELS_PORTABLE_ADVANTAGES_H_
