#ifndef COMMON_KERNELS_PORTABLE_TD_LOSS_H_
#define COMMON_KERNELS_PORTABLE_TD_LOSS_H_

#include <cmath>
#include <cstdint>

#include "common/kernels/portable/learners.h"

namespace reprise::kernels {

inline constexpr float kRescaleSlope = 1e-3F;

// h(x) = sign(x) (sqrt(|x| + 1) - 1) + 0.001 x (Pohlen et al., 2018) and its inverse, in forms that do not cancel
// near zero.
REPRISE_PORTABLE float Rescale(float x) { return x / (sqrtf(fabsf(x) + 1) + 1) + kRescaleSlope * x; }
REPRISE_PORTABLE float Unrescale(float y) {
  constexpr float kB = 1 + 2 * kRescaleSlope;
  const float root = 2 * y / (kB + sqrtf(kB * kB + 4 * kRescaleSlope * fabsf(y)));
  return root * (fabsf(root) + 2);
}

// Sums over one item's rows that are in the loss.
struct ItemLoss {
  float priority;
  float rows;
  float loss;
  float squared_error;
  float q;
};

// The loss of R2D2 (Kapturowski et al., 2019) and of the other Q-learners, and its gradient. For each of the first
// `loss_steps` rows t where a unit acts,
//
//   error = h(r[t] + ... + γ^(n-1) r[t+n-1] + γ^n h⁻¹(best[t+n])) - taken[t]
//
// where n shrinks at the end of an episode or of the window, and a terminated episode has no last term. The loss is
// the sum of weight * Huber(error), divided by the number of rows that could have been in it: a row then counts the
// same however many episodes end beside it.
struct TdLoss {
  Units units;
  int loss_steps;
  const float* taken;
  const float* best;
  const float* weights;  // [items]
  float discount;
  int return_steps;
  bool rescale;
  float huber_delta;  // Infinite for half the squared error.
  float priority_max_share;
  float* gradient;   // Of `taken`.
  ItemLoss* losses;  // [items]

  int64_t rows() const { return units.tape.items; }

  template <typename Lanes>
  REPRISE_PORTABLE void operator()(int64_t item, Lanes lanes) const {
    const float weight =
        weights[item] / (static_cast<float>(loss_steps) * static_cast<float>(units.tape.items * units.per_item()));
    ItemLoss sums{};
    float absolute = 0;
    float largest = 0;
    for (int unit = 0; unit < units.per_item(); ++unit) {
      for (int step = lanes.index; step < units.tape.steps; step += Lanes::kCount) {
        const int64_t at = units.At(step, static_cast<int>(item), unit);
        gradient[at] = 0;
        if (step >= loss_steps || !units.Acts(at)) continue;
        const float error = Target(step, at) - taken[at];
        // A NaN must reach the gradient, where it is noticed.
        const float slope = fabsf(error) > huber_delta ? copysignf(huber_delta, error) : error;
        gradient[at] = -weight * slope;
        sums.rows += 1;
        sums.loss += slope * (error - slope / 2);
        sums.squared_error += error * error;
        sums.q += taken[at];
        absolute += fabsf(error);
        largest = fabsf(error) > largest ? fabsf(error) : largest;
      }
    }
    sums = {0, lanes.Sum(sums.rows), lanes.Sum(sums.loss), lanes.Sum(sums.squared_error), lanes.Sum(sums.q)};
    const float mean = lanes.Sum(absolute) / (sums.rows > 0 ? sums.rows : 1);
    sums.priority = priority_max_share * lanes.Max(largest) + (1 - priority_max_share) * mean;
    if (lanes.index == 0) losses[item] = sums;
  }

  REPRISE_PORTABLE float Target(int step, int64_t at) const {
    const int left = units.tape.steps - 1 - step;
    const int most = return_steps < left ? return_steps : left;
    float sum = 0;
    float factor = 1;
    int steps = 0;
    do {
      sum += factor * units.Reward(at);
      factor *= discount;
      at += units.tape.agents;
    } while (++steps < most && units.Acts(at));
    if (units.Bootstraps(at)) sum += factor * (rescale ? Unrescale(best[at]) : best[at]);
    return rescale ? Rescale(sum) : sum;
  }
};

}  // namespace reprise::kernels

#endif  // COMMON_KERNELS_PORTABLE_TD_LOSS_H_
