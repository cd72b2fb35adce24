#ifndef COMMON_KERNELS_PORTABLE_TD_LOSS_H_
#define COMMON_KERNELS_PORTABLE_TD_LOSS_H_

#include <cmath>
#include <cstdint>

#include "common/kernels/portable/lanes.h"
#include "common/kernels/portable/tape_view.h"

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

// Q(a) = value + advantage(a) - the mean of the advantages.
struct DuelingHeads {
  const float* value;      // [steps, sequences]
  const float* advantage;  // [steps, sequences, actions]
};

// Sums over one item's rows that are in the loss.
struct ItemLoss {
  float priority;
  float rows;
  float squared_error;
  float q;
};

// R2D2's loss (Kapturowski et al., 2019) and its gradient. For each row t where an agent acts, but the last,
//
//   error = h(r[t] + ... + γ^(n-1) r[t+n-1] + γ^n h⁻¹(Q_target[t+n](best legal action))) - Q[t](action[t])
//
// where n shrinks at the end of an episode or of the window, and a terminated episode has no last term. The loss is
// the sum of weight * error² / 2, divided by the number of rows that could have been in it: a row then counts the
// same however many episodes end beside it.
struct TdLoss {
  TapeView tape;
  int actions;
  DuelingHeads online;
  DuelingHeads target;
  const float* weights;       // [items]
  const float* reward_scale;  // [1]
  float discount;
  int return_steps;
  bool double_q;
  bool rescale;
  float priority_max_share;

  Matrix value_gradient;
  Matrix advantage_gradient;  // Of the same type.
  ItemLoss* losses;           // [items]

  int64_t rows() const { return tape.items; }

  template <typename Lanes>
  REPRISE_PORTABLE void operator()(int64_t item, Lanes lanes) const {
    const float weight = weights[item] / (static_cast<float>(tape.steps - 1) * static_cast<float>(tape.sequences()));
    ItemLoss sums{};
    float absolute = 0;
    float largest = 0;
    for (int agent = 0; agent < tape.agents; ++agent) {
      const int sequence = static_cast<int>(item) * tape.agents + agent;
      for (int step = lanes.index; step < tape.steps; step += Lanes::kCount) {
        const int64_t at = tape.At(step, sequence);
        const int64_t index = int64_t{step} * tape.sequences() + sequence;
        const int action = tape.action[at];
        float error = 0;
        if (step + 1 < tape.steps && Acts(at) && action >= 0 && action < actions) {
          const float q = Q(online, index, action);
          error = Target(step, at, index) - q;
          sums.rows += 1;
          sums.squared_error += error * error;
          sums.q += q;
          absolute += fabsf(error);
          largest = fabsf(error) > largest ? fabsf(error) : largest;
        }
        StoreGradient(index, action, -weight * error);
      }
    }
    sums = {0, lanes.Sum(sums.rows), lanes.Sum(sums.squared_error), lanes.Sum(sums.q)};
    const float mean = lanes.Sum(absolute) / (sums.rows > 0 ? sums.rows : 1);
    sums.priority = priority_max_share * lanes.Max(largest) + (1 - priority_max_share) * mean;
    if (lanes.index == 0) losses[item] = sums;
  }

  REPRISE_PORTABLE bool Acts(int64_t at) const { return (tape.present[at] != 0) & (tape.standing[at] == kRunning); }

  REPRISE_PORTABLE float Q(const DuelingHeads& heads, int64_t index, int action) const {
    const float* advantage = heads.advantage + index * actions;
    float sum = 0;
    for (int a = 0; a < actions; ++a) sum += advantage[a];
    return heads.value[index] + advantage[action] - sum / static_cast<float>(actions);
  }

  // An empty mask, which only an episode's last row can have, allows every action.
  REPRISE_PORTABLE int BestAction(const float* advantage, const uint8_t* legal) const {
    int best = 0;
    bool best_is_legal = legal[0] != 0;
    float best_advantage = advantage[0];
    for (int a = 1; a < actions; ++a) {
      const bool is_legal = legal[a] != 0;
      const bool better = is_legal == best_is_legal ? advantage[a] > best_advantage : is_legal;
      best = better ? a : best;
      best_advantage = better ? advantage[a] : best_advantage;
      best_is_legal |= is_legal;
    }
    return best;
  }

  REPRISE_PORTABLE float Target(int step, int64_t at, int64_t index) const {
    const int most = return_steps < tape.steps - 1 - step ? return_steps : tape.steps - 1 - step;
    float sum = 0;
    float factor = 1;
    int taken = 0;
    do {
      sum += factor * tape.reward[at];
      factor *= discount;
      at += tape.agents;
      index += tape.sequences();
    } while (++taken < most && Acts(at));
    sum *= *reward_scale;
    if (tape.present[at] && tape.standing[at] != kTerminated) {
      const float* chooser = (double_q ? online : target).advantage + index * actions;
      const float q = Q(target, index, BestAction(chooser, tape.legal + at * actions));
      sum += factor * (rescale ? Unrescale(q) : q);
    }
    return rescale ? Rescale(sum) : sum;
  }

  REPRISE_PORTABLE void StoreGradient(int64_t index, int action, float gradient) const {
    WithData(value_gradient, [&]<typename Value>(Value* value) {
      Store(gradient, value + index);
      Value* advantage = static_cast<Value*>(advantage_gradient.data) + index * actions;
      const float share = gradient / static_cast<float>(actions);
      for (int a = 0; a < actions; ++a) Store((a == action ? gradient : 0) - share, advantage + a);
    });
  }
};

}  // namespace reprise::kernels

#endif  // COMMON_KERNELS_PORTABLE_TD_LOSS_H_
