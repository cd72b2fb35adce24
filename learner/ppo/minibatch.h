#ifndef LEARNER_PPO_MINIBATCH_H_
#define LEARNER_PPO_MINIBATCH_H_

#include <ATen/core/Tensor.h>

#include "common/kernels/portable/shuffle.h"
#include "common/model/device.h"

namespace reprise {

// Some places of an epoch's order.
struct Minibatch {
  kernels::SequenceOrder order;
  const kernels::StepState* state = nullptr;
  int first_place = 0;
  int places = 0;
  int sequence_rows = 0;
};

// Finds a minibatch's sequences in a batch, which stays where it is.
class MinibatchCutter {
 public:
  explicit MinibatchCutter(const Device& device) : device_(device) {}

  // From a network's view of the whole batch to its view of the minibatch. Valid until the next call.
  kernels::TapeView Cut(const Minibatch& minibatch, kernels::TapeView tape);

  // For each of those sequences, its row among recurrent states that lie as [parts, the whole view's sequences].
  const at::Tensor& state_rows() const { return state_rows_; }

 private:
  const Device& device_;
  at::Tensor starts_, state_rows_;
};

}  // namespace reprise

#endif  // LEARNER_PPO_MINIBATCH_H_
