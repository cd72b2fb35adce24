// Who learns what from a batch. Numbers that the losses pass on, one for each row and slot, lie as a column of the tape
// does, so that networks with different agents can each fill in their part.
#ifndef COMMON_KERNELS_PORTABLE_LEARNERS_H_
#define COMMON_KERNELS_PORTABLE_LEARNERS_H_

#include <cstdint>

#include "common/kernels/portable/lanes.h"
#include "common/kernels/portable/tape_view.h"

namespace reprise::kernels {

// One network's actions.
struct ActionSpace {
  // Each choice's count of values. Null for quantities.
  const int32_t* choices = nullptr;
  int words = 0;
  // Of the action head.
  int outputs = 0;
};

// Which network plays a row. In a turn-based game a batch mixes the seats, so each network passes over the others'
// rows.
struct Owners {
  // The tape's column, and each agent's network. Null where there is only one.
  const int32_t* agent = nullptr;
  const int32_t* network_of = nullptr;

  // The row must be present.
  REPRISE_PORTABLE int At(int64_t at) const { return network_of == nullptr ? 0 : network_of[agent[at]]; }
};

// What has a return of its own: each slot, or all of a row's slots as a team. A unit's numbers lie at its first slot.
struct Units {
  TapeView tape;  // With every sequence.
  int members = 1;
  // A unit's reward is the sum of its members', times both of these.
  float reward_factor = 1;
  const float* reward_scale = nullptr;

  REPRISE_PORTABLE int per_item() const { return tape.agents / members; }
  REPRISE_PORTABLE int64_t At(int step, int item, int unit) const {
    return (int64_t{item} * tape.window + tape.begin + step) * tape.agents + unit;
  }
  // The unit that a slot belongs to.
  REPRISE_PORTABLE int64_t Of(int64_t at) const { return members == 1 ? at : at - at % members; }

  // A team goes on while any member does.
  REPRISE_PORTABLE bool Acts(int64_t at) const {
    for (int i = 0; i < members; ++i) {
      if (tape.Acts(at + i)) return true;
    }
    return false;
  }
  REPRISE_PORTABLE bool Bootstraps(int64_t at) const {
    for (int i = 0; i < members; ++i) {
      if (tape.Bootstraps(at + i)) return true;
    }
    return false;
  }
  REPRISE_PORTABLE float Reward(int64_t at) const {
    float sum = 0;
    for (int i = 0; i < members; ++i) sum += tape.reward[at + i];
    return sum * reward_factor * *reward_scale;
  }
};

}  // namespace reprise::kernels

#endif  // COMMON_KERNELS_PORTABLE_LEARNERS_H_
