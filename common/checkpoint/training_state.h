#ifndef COMMON_CHECKPOINT_TRAINING_STATE_H_
#define COMMON_CHECKPOINT_TRAINING_STATE_H_

#include <cstdint>
#include <vector>

namespace reprise {

// What the optimiser works on: flat buffers of one ModelPlan, end to end in this order.
enum Section { kOnlineSection, kTargetSection, kFirstMomentSection, kSecondMomentSection, kSectionCount };

struct TrainingState {
  // All sections, or only the first. Then the target starts as its copy, and the moments at zero.
  std::vector<float> sections;
  int64_t updates = 0;
  int64_t optimizer_steps = 0;
};

}  // namespace reprise

#endif  // COMMON_CHECKPOINT_TRAINING_STATE_H_
