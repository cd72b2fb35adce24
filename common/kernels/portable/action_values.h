// Between a Q-network's heads and the values that td_loss.h works on.
#ifndef COMMON_KERNELS_PORTABLE_ACTION_VALUES_H_
#define COMMON_KERNELS_PORTABLE_ACTION_VALUES_H_

#include <cstdint>

#include "common/kernels/portable/distributions.h"
#include "common/kernels/portable/learners.h"

namespace reprise::kernels {

// Q(action) = value + the sum over its choices of (the chosen advantage - that choice's mean advantage). Without a
// value head it is the sum of the chosen scores.
struct QHeads {
  const float* value = nullptr;      // [rows]
  const float* advantage = nullptr;  // [rows, outputs]

  // `choose(choice, its first output, its count)` returns the chosen value.
  template <typename Choose>
  REPRISE_PORTABLE float Q(const ActionSpace& space, int64_t row, Choose choose) const {
    const float* scores = advantage + row * space.outputs;
    float q = value == nullptr ? 0 : value[row];
    for (int choice = 0, offset = 0; choice < space.words; offset += space.choices[choice++]) {
      const int count = space.choices[choice];
      q += scores[offset + choose(choice, offset, count)];
      if (value == nullptr) continue;
      float sum = 0;
      for (int i = 0; i < count; ++i) sum += scores[offset + i];
      q -= sum / static_cast<float>(count);
    }
    return q;
  }

  // Of the legal action that `chooser` rates highest.
  REPRISE_PORTABLE float BestQ(const ActionSpace& space, int64_t row, const QHeads& chooser,
                               const uint8_t* legal) const {
    const float* scores = chooser.advantage + row * space.outputs;
    return Q(space, row, [&](int, int offset, int count) { return BestLegal(scores + offset, legal + offset, count); });
  }
};

// For one network's rows: the online value of the action taken where the agent acts, and the target network's value of
// the best legal action where it bootstraps.
struct ActionValues {
  TapeView tape;
  ActionSpace space;
  Owners owners;
  int network;
  QHeads online;
  QHeads target;
  bool double_q;
  float* taken;
  float* best;

  int64_t rows() const { return tape.steps; }

  template <typename Lanes>
  REPRISE_PORTABLE void operator()(int64_t step, Lanes lanes) const {
    for (int sequence = lanes.index; sequence < tape.sequences(); sequence += Lanes::kCount) {
      const int64_t at = tape.At(static_cast<int>(step), sequence);
      if (!tape.Bootstraps(at) || owners.At(at) != network) continue;
      const int64_t row = step * tape.sequences() + sequence;
      if (step > 0) best[at] = target.BestQ(space, row, double_q ? online : target, tape.legal + at * tape.mask_width);
      if (!tape.Acts(at)) continue;
      taken[at] = online.Q(space, row, [&](int choice, int, int count) { return tape.Choice(at, choice, count); });
    }
  }
};

// From the gradient of `taken` to those of the heads.
struct ActionValueGradient {
  TapeView tape;
  ActionSpace space;
  Owners owners;
  int network;
  // Those that `gradient` is given for.
  Units units;
  const float* gradient;
  Matrix value_gradient;
  Matrix advantage_gradient;  // Of the same type.

  int64_t rows() const { return tape.steps; }

  template <typename Lanes>
  REPRISE_PORTABLE void operator()(int64_t step, Lanes lanes) const {
    WithData(advantage_gradient, [&]<typename Value>(Value* advantages) {
      auto* values = static_cast<Value*>(value_gradient.data);
      for (int sequence = lanes.index; sequence < tape.sequences(); sequence += Lanes::kCount) {
        const int64_t at = tape.At(static_cast<int>(step), sequence);
        const int64_t row = step * tape.sequences() + sequence;
        const float dq = tape.Acts(at) && owners.At(at) == network ? gradient[units.Of(at)] : 0;
        if (values != nullptr) Store(dq, values + row);
        Value* out = advantages + row * space.outputs;
        for (int choice = 0; choice < space.words; out += space.choices[choice++]) {
          const int count = space.choices[choice];
          const int chosen = tape.Choice(at, choice, count);
          const float share = values == nullptr ? 0 : dq / static_cast<float>(count);
          for (int i = 0; i < count; ++i) Store((i == chosen ? dq : 0) - share, out + i);
        }
      }
    });
  }
};

}  // namespace reprise::kernels

#endif  // COMMON_KERNELS_PORTABLE_ACTION_VALUES_H_
