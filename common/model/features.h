// From the tape's raw columns to the rows of features that an encoder's first layer reads.
#ifndef COMMON_MODEL_FEATURES_H_
#define COMMON_MODEL_FEATURES_H_

#include <ATen/core/Tensor.h>

#include <vector>

#include "common/kernels/portable/inputs.h"
#include "common/model/encoder_plan.h"
#include "common/model/inputs.h"
#include "common/model/parameters.h"

namespace reprise {

// An MLP's readings side by side.
class FlatFeatures {
 public:
  FlatFeatures(const EncoderPart& part, float clip, const Parameters& parameters);

  // [T * B, features]
  const at::Tensor& Read(const Inputs& inputs);

 private:
  const EncoderPart& part_;
  const Device& device_;
  kernels::Normalization normalization_;
  std::vector<at::Tensor> categories_;
  at::Tensor out_;
};

// A grid's or a look-back window's one reading.
class GatheredFeatures {
 public:
  GatheredFeatures(const EncoderPart& part, float clip, const Parameters& parameters);

  // [T * B, height, width, channels] for a grid, and [window * T * B, features] for a window.
  const at::Tensor& Read(const Inputs& inputs);

 private:
  const EncoderPart& part_;
  const Device& device_;
  kernels::Normalization normalization_;
  at::Tensor elements_, categories_, out_;
};

}  // namespace reprise

#endif  // COMMON_MODEL_FEATURES_H_
