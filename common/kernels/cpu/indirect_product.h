// Matrix products that find their left side through tables of offsets. A convolution and both its gradients are such
// products, with no copy of the patches. Lanes are those of small_product.h.
#ifndef COMMON_KERNELS_CPU_INDIRECT_PRODUCT_H_
#define COMMON_KERNELS_CPU_INDIRECT_PRODUCT_H_

#include <cstdint>
#include <span>

#include "common/kernels/backend.h"

namespace reprise::kernels::cpu {

// Columns come in groups of this many, which lie side by side in the result.
inline constexpr int64_t kColumnGroup = 16;

struct IndirectProduct {
  Type type;
  // Lane k of row r is at element `rows[r] + lanes[k]`.
  const void* a;
  std::span<const int64_t> rows;
  std::span<const int64_t> lanes;
  // Lane k of column c is `b[k * b_stride + c]`.
  const float* b;
  int64_t b_stride;
  int64_t columns;
  // Memory that is needed next. It is fetched meanwhile.
  Matrix next;
};

// c = max(a b + bias, 0), in the product's type and with its rows end to end.
void MultiplyAndRectify(const IndirectProduct& product, const float* bias, void* c);

// Adds group g of row r of a b to the values at `c + rows[r] + groups[g]`. Those of different rows may overlap.
void MultiplyAndAdd(const IndirectProduct& product, const int64_t* rows, const int64_t* groups, float* c);

// Makes a row of lanes from every two rows of a bf16 matrix.
void PairRows(Matrix matrix, float* lanes);

// Moves `sums` to `dx` where `x` is positive. The rest of `dx`, and all of `sums`, become zero.
void MoveThroughRelu(float* sums, Matrix x, Matrix dx);

}  // namespace reprise::kernels::cpu

#endif  // COMMON_KERNELS_CPU_INDIRECT_PRODUCT_H_
