#ifndef COMMON_MODEL_PARAMETERS_H_
#define COMMON_MODEL_PARAMETERS_H_

#include <ATen/core/Tensor.h>

#include <cstdint>

#include "absl/types/span.h"
#include "common/model/device.h"

namespace reprise {

// One copy of a model's weights, as flat buffers laid out by a ModelPlan.
struct Parameters {
  // Takes `values`, an fp32 buffer on the device. Load must come before any use.
  Parameters(const Device& device, at::Tensor values);

  // Overwrites the values from `offset` on. `from` may be reused as soon as this returns.
  void Load(absl::Span<const float> from, int64_t offset = 0);

  const Device device;
  const at::Tensor values;
  // The values in the compute type. In fp32 it is `values` itself.
  const at::Tensor typed;
  // Like `values`. Only the copy that is trained has them.
  at::Tensor gradients;
  // Whoever writes to the values also brings `typed` up to date, and raises this.
  uint64_t version = 1;
};

}  // namespace reprise

#endif  // COMMON_MODEL_PARAMETERS_H_
