#ifndef COMMON_MODEL_ENCODERS_H_
#define COMMON_MODEL_ENCODERS_H_

#include <ATen/core/Tensor.h>

#include <memory>
#include <vector>

#include "common/model/device.h"
#include "common/model/inputs.h"
#include "common/model/parameters.h"
#include "common/model/plan.h"

namespace reprise {

// Turns some of a step's inputs into a vector. The rules of layers.h hold here too.
class Encoder {
 public:
  virtual ~Encoder() = default;

  // [T * B, width]
  virtual const at::Tensor& Forward(const Inputs& inputs) = 0;
  virtual void Backward(const at::Tensor& dy, Stream& side) = 0;
};

// All the plan's encoders as one, their outputs side by side: the images in order, then the flat features.
std::unique_ptr<Encoder> MakeEncoder(const ModelPlan& plan, const Parameters& parameters);

}  // namespace reprise

#endif  // COMMON_MODEL_ENCODERS_H_
