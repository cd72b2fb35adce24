#ifndef LEARNER_Q_LEARNING_MIXER_H_
#define LEARNER_Q_LEARNING_MIXER_H_

#include <memory>

#include "common/kernels/portable/learners.h"
#include "learner/update/algorithm.h"

namespace reprise {

// Turns the values of agents into those of the units that the loss is about. Its results are valid until the next call.
class Mixer {
 public:
  struct Values {
    const float* taken;
    const float* best;
  };
  struct Gradient {
    const float* data;
    // Whether there is one for each slot, and not for each unit.
    bool per_slot;
  };

  // Null for independent learners.
  static std::unique_ptr<Mixer> Create(const AlgorithmParts& parts);

  virtual ~Mixer() = default;

  virtual Values Forward(const TrainingBatch& batch, const kernels::TapeView& tape, Values agents) = 0;
  // From the gradient of the units' `taken` to the agents'. Also fills that of its own weights.
  virtual Gradient Backward(const float* gradient) = 0;
};

}  // namespace reprise

#endif  // LEARNER_Q_LEARNING_MIXER_H_
