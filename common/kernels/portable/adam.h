// One optimiser step over a flat parameter buffer, as three kernels in this order. All that varies from step to step
// is in device memory, so they can be recorded once.
#ifndef COMMON_KERNELS_PORTABLE_ADAM_H_
#define COMMON_KERNELS_PORTABLE_ADAM_H_

#include <cmath>
#include <cstdint>

#include "common/kernels/portable/lanes.h"

namespace reprise::kernels {

inline constexpr float kAdamBeta1 = 0.9F;
inline constexpr float kAdamBeta2 = 0.999F;

struct StepState {
  // All updates, and those whose gradient was finite.
  int64_t updates = 0;
  int64_t steps = 0;

  // Of the latest step.
  float gradient_norm = 0;
  float learning_rate = 0;
  float gradient_scale = 0;
  float first_correction = 0;
  float second_correction = 0;
  bool finite = false;
  bool move_target = false;
  // Whether a step of the latest update was skipped, and whether that update has more to come.
  bool skipped = false;
  bool is_midway = false;
};

// L2 regularisation of one tensor. It comes before the three.
struct AddDecay {
  using Chunk = Chunks<1024>;

  const float* values;
  int64_t size;
  float rate;
  float* gradients;

  int64_t rows() const { return Chunk::Count(size); }

  template <typename Lanes>
  REPRISE_PORTABLE void operator()(int64_t row, Lanes lanes) const {
    const int64_t begin = Chunk::Begin(row);
    const int count = Chunk::Size(row, size);
    REPRISE_INDEPENDENT_LOOP
    for (int i = lanes.index; i < count; i += Lanes::kCount) gradients[begin + i] += rate * values[begin + i];
  }
};

struct SumSquares {
  using Chunk = Chunks<1024>;

  const float* values;
  int64_t size;
  float* sums;  // [rows]

  int64_t rows() const { return Chunk::Count(size); }

  template <typename Lanes>
  REPRISE_PORTABLE void operator()(int64_t row, Lanes lanes) const {
    const float* chunk = values + Chunk::Begin(row);
    const int count = Chunk::Size(row, size);
    float sum = 0;
    REPRISE_SUMMING_LOOP
    for (int i = lanes.index; i < count; i += Lanes::kCount) sum += chunk[i] * chunk[i];
    sum = lanes.Sum(sum);
    if (lanes.index == 0) sums[row] = sum;
  }
};

// Advances the counters and schedules, and works out the clip.
struct PlanStep {
  const float* sums;
  int sum_count;
  float learning_rate;
  float decay_per_update;
  float max_gradient_norm;  // 0 for none.
  int64_t target_period;
  // An update of PPO is many steps.
  bool ends_update;
  StepState* state;

  static int64_t rows() { return 1; }

  template <typename Lanes>
  REPRISE_PORTABLE void operator()(int64_t /*row*/, Lanes lanes) const {
    float sum = 0;
    REPRISE_SUMMING_LOOP
    for (int i = lanes.index; i < sum_count; i += Lanes::kCount) sum += sums[i];
    const float norm = sqrtf(lanes.Sum(sum));
    if (lanes.index != 0) return;

    StepState next = *state;
    next.learning_rate = learning_rate / sqrtf(1 + static_cast<float>(next.updates) * decay_per_update);
    next.gradient_norm = norm;
    next.finite = norm < INFINITY;
    next.skipped = !next.finite || (next.is_midway && next.skipped);
    next.is_midway = !ends_update;
    next.updates += ends_update ? 1 : 0;
    next.steps += next.finite ? 1 : 0;
    next.move_target = ends_update && next.updates % target_period == 0;
    next.gradient_scale = max_gradient_norm > 0 && norm > max_gradient_norm ? max_gradient_norm / norm : 1;
    next.first_correction = -1 / expm1f(static_cast<float>(next.steps) * logf(kAdamBeta1));
    next.second_correction = -1 / expm1f(static_cast<float>(next.steps) * logf(kAdamBeta2));
    *state = next;
  }
};

// Adam (Kingma and Ba, 2015), then the target network's move if one is due, keeping the bf16 copies in step.
struct AdamStep {
  using Chunk = Chunks<128>;

  int64_t size;
  const StepState* state;
  float epsilon;
  float target_step;
  const float* gradients;
  float* first_moments;
  float* second_moments;
  float* values;
  float* targets;
  // Both null in fp32.
  Bfloat16* narrow_values;
  Bfloat16* narrow_targets;

  int64_t rows() const { return Chunk::Count(size); }

  template <typename Lanes>
  REPRISE_PORTABLE void operator()(int64_t row, Lanes lanes) const {
    const StepState step = *state;
    const int64_t begin = Chunk::Begin(row);
    const int count = Chunk::Size(row, size);
    float* __restrict__ value = values + begin;
    if (step.finite) {
      const float* __restrict__ gradient = gradients + begin;
      float* __restrict__ first = first_moments + begin;
      float* __restrict__ second = second_moments + begin;
      const float rate = step.learning_rate * step.first_correction;
      const float floor = epsilon;
      REPRISE_INDEPENDENT_LOOP
      for (int i = lanes.index; i < count; i += Lanes::kCount) {
        const float g = gradient[i] * step.gradient_scale;
        const float m = FlushTiny(kAdamBeta1 * first[i] + (1 - kAdamBeta1) * g);
        const float v = FlushTiny(kAdamBeta2 * second[i] + (1 - kAdamBeta2) * g * g);
        first[i] = m;
        second[i] = v;
        value[i] -= rate * m / (sqrtf(v * step.second_correction) + floor);
      }
      if (narrow_values != nullptr) Narrow(value, count, narrow_values + begin, lanes);
    }
    if (step.move_target) {
      float* __restrict__ target = targets + begin;
      const float kept = 1 - target_step;
      REPRISE_INDEPENDENT_LOOP
      for (int i = lanes.index; i < count; i += Lanes::kCount) target[i] = value[i] + kept * (target[i] - value[i]);
      if (narrow_targets != nullptr) Narrow(target, count, narrow_targets + begin, lanes);
    }
  }

  // A dead unit's moments would decay into denormals, which some processors are very slow at.
  REPRISE_PORTABLE static float FlushTiny(float x) { return fabsf(x) < 1e-35F ? 0 : x; }

  template <typename Lanes>
  REPRISE_PORTABLE static void Narrow(const float* from, int count, Bfloat16* to, Lanes lanes) {
    REPRISE_INDEPENDENT_LOOP
    for (int i = lanes.index; i < count; i += Lanes::kCount) Store(from[i], to + i);
  }
};

}  // namespace reprise::kernels

#endif  // COMMON_KERNELS_PORTABLE_ADAM_H_
