#ifndef COMMON_MODEL_INPUTS_H_
#define COMMON_MODEL_INPUTS_H_

#include <ATen/core/Tensor.h>

#include <vector>

#include "common/kernels/portable/tape_view.h"
#include "common/model/device.h"
#include "common/model/plan.h"

namespace reprise {

// T steps of B sequences, on the device. Nothing here depends on weights, so networks can share it.
struct Inputs {
  // Works out `first` and `frames` from the two members before them.
  void Prepare(const ModelPlan& plan, const Device& device);
  Inputs Steps(int from, int count) const;

  kernels::TapeView tape;
  std::vector<const void*> observations;  // The tape's column for each key.

  at::Tensor first;                // [T, B]
  std::vector<at::Tensor> frames;  // For each image, as StackFrames lays it out.
};

}  // namespace reprise

#endif  // COMMON_MODEL_INPUTS_H_
