#ifndef COMMON_KERNELS_PORTABLE_RELU_GRADIENT_H_
#define COMMON_KERNELS_PORTABLE_RELU_GRADIENT_H_

#include <cstdint>

#include "common/kernels/portable/lanes.h"

namespace reprise::kernels {

// Zeroes `dy` wherever `y`, a ReLU's output of the same type and shape, is zero.
struct ReluGradient {
  using Chunk = Chunks<128>;

  Matrix y;
  Matrix dy;

  REPRISE_PORTABLE int64_t size() const { return y.rows * y.columns; }
  int64_t rows() const { return Chunk::Count(size()); }

  template <typename Lanes>
  REPRISE_PORTABLE void operator()(int64_t row, Lanes lanes) const {
    WithData(dy, [&]<typename Value>(Value* data) {
      Value* __restrict__ gradient = data + Chunk::Begin(row);
      const Value* __restrict__ output = static_cast<const Value*>(y.data) + Chunk::Begin(row);
      const int count = Chunk::Size(row, size());
      REPRISE_INDEPENDENT_LOOP
      for (int i = lanes.index; i < count; i += Lanes::kCount) {
        const Value value = gradient[i];
        gradient[i] = Widen(output[i]) > 0 ? value : Value{};
      }
    });
  }
};

}  // namespace reprise::kernels

#endif  // COMMON_KERNELS_PORTABLE_RELU_GRADIENT_H_
