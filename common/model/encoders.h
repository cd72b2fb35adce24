#ifndef COMMON_MODEL_ENCODERS_H_
#define COMMON_MODEL_ENCODERS_H_

#include <ATen/core/Tensor.h>

#include <memory>

#include "common/model/device.h"
#include "common/model/encoder_plan.h"
#include "common/model/inputs.h"
#include "common/model/parameters.h"

namespace reprise {

// Turns some of a step's inputs into a vector. The rules of layers.h hold here too.
class Encoder {
 public:
  virtual ~Encoder() = default;

  // [T * B, width]. Backward may follow only if `keep`.
  virtual const at::Tensor& Forward(const Inputs& inputs, bool keep) = 0;
  virtual void Backward(const at::Tensor& dy, Stream& side) = 0;
};

// The plan's encoders on that route as one, their outputs side by side. Null if there are none. `plan` and
// `parameters` must outlive it.
std::unique_ptr<Encoder> MakeEncoder(const EncoderPlan& plan, v1::Route route, const Parameters& parameters);

}  // namespace reprise

#endif  // COMMON_MODEL_ENCODERS_H_
