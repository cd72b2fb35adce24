#include "common/model/parameters.h"

#include <ATen/ops/from_blob.h>

#include <utility>

namespace reprise {

Parameters::Parameters(const Device& device, at::Tensor values)
    : device(device),
      values(std::move(values)),
      typed(device.compute_type() == at::kFloat ? this->values
                                                : device.Empty(this->values.sizes(), device.compute_type())) {}

void Parameters::Load(absl::Span<const float> from, int64_t offset) {
  const auto size = static_cast<int64_t>(from.size());
  const at::Tensor part = values.narrow(0, offset, size);
  // CUDA stages pageable memory before it returns, so this waits for no earlier work and needs `from` no longer.
  part.copy_(at::from_blob(const_cast<float*>(from.data()), {size}), /*non_blocking=*/true);
  if (!typed.is_same(values)) typed.narrow(0, offset, size).copy_(part);
  ++version;
}

}  // namespace reprise
