#ifndef COMMON_MODEL_INPUTS_H_
#define COMMON_MODEL_INPUTS_H_

#include <ATen/core/Tensor.h>

#include <vector>

#include "common/kernels/portable/tape_view.h"
#include "common/model/device.h"
#include "common/model/encoder_plan.h"

namespace reprise {

// T steps of B sequences, on the device. Nothing here depends on weights, so online and target networks can share it.
struct Inputs {
  // Works out the members after `columns` from those up to it. For a central network `tape.first` is null, and so is
  // `first`. Of `tape`'s columns it reads only `first`.
  void Prepare(const EncoderPlan& plan, const Device& device);

  Inputs Steps(int from, int count) const;

  kernels::TapeView tape;
  std::vector<const void*> columns;  // As in the TapeLayout. Those that no Source names may be null.

  at::Tensor first;                // [T, B]
  std::vector<at::Tensor> frames;  // For each key of pixels, as StackFrames lays it out.
};

}  // namespace reprise

#endif  // COMMON_MODEL_INPUTS_H_
