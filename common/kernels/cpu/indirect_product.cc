#include "common/kernels/cpu/indirect_product.h"

#include <algorithm>
#include <cstring>

#include "common/kernels/cpu/matrix.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/kernels/cpu/indirect_product.cc"
#include "hwy/foreach_target.h"
// The rest is compiled once per instruction set.
#include "common/kernels/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace reprise::kernels::cpu::HWY_NAMESPACE {
namespace {

// Computes kVectors vectors of columns, kRows rows at a time, and gives each vector to `finish(row, column, sum)`.
template <typename T, int kRows, int kVectors, typename Finish>
HWY_NOINLINE HWY_FLATTEN void Strip(const IndirectProduct& p, int64_t column, const Finish finish) {
  const int64_t rows = std::ssize(p.rows);
  const int64_t b_stride = p.b_stride;
  // One prefetch a lane hides behind the multiplications. A burst of them would wait for memory.
  const int64_t ahead_bytes = column == 0 ? p.next.rows * RowBytes(p.next) : 0;
  const int64_t ahead_stride = hwy::DivCeil(ahead_bytes, hwy::DivCeil(rows, kRows) * std::ssize(p.lanes));
  const auto* ahead = static_cast<const std::byte*>(ahead_bytes == 0 ? p.b : p.next.data);
  for (int64_t row = 0; row < rows; row += kRows) {
    // The last tile repeats its last row.
    const T* a[kRows];
    Unrolled<kRows>([&](int r) HWY_ATTR { a[r] = static_cast<const T*>(p.a) + p.rows[std::min(row + r, rows - 1)]; });
    Vector sums[kRows * kVectors];
    Unrolled<kRows * kVectors>([&](int i) HWY_ATTR { sums[i] = Splat(0); });

    const float* b = p.b + column;
    for (const int64_t offset : p.lanes) {
      Unrolled<kRows * kVectors>([&](int i) HWY_ATTR {
        float lane;
        std::memcpy(&lane, a[i / kVectors] + offset, sizeof(lane));
        sums[i] = AddProducts<T>(Splat(lane), hn::LoadU(kFloats, b + i % kVectors * kLanes), sums[i]);
      });
      __builtin_prefetch(ahead, /*rw=*/0, /*locality=*/2);
      ahead += ahead_stride;
      b += b_stride;
    }
    Unrolled<kRows * kVectors>([&](int i) HWY_ATTR {
      if (row + i / kVectors < rows) finish(row + i / kVectors, column + i % kVectors * kLanes, sums[i]);
    });
  }
}

// A tile's sums take most of the vector registers, and its rows most of the others.
template <typename T, typename Finish>
void Multiply(const IndirectProduct& p, const Finish& finish) {
  int64_t column = 0;
  if constexpr (kLanes == 16) {
    for (; column + 4 * kLanes <= p.columns; column += 4 * kLanes) Strip<T, 6, 4>(p, column, finish);
    for (; column + 2 * kLanes <= p.columns; column += 2 * kLanes) Strip<T, 8, 2>(p, column, finish);
    if (column < p.columns) Strip<T, 8, 1>(p, column, finish);
  } else {
    for (; column < p.columns; column += 2 * kLanes) Strip<T, 6, 2>(p, column, finish);
  }
}

void MultiplyAndRectify(const IndirectProduct& product, const float* bias, void* c) {
  WithType(product.type, [&]<typename T>(T) HWY_ATTR {
    Multiply<T>(product, [=, columns = product.columns](int64_t row, int64_t column, Vector sum) HWY_ATTR {
      const Columns<false> at{column};
      // On x86, Max gives its second operand if that is NaN.
      at.Store(hn::Max(Splat(0), sum + at.Load(bias)), static_cast<T*>(c) + row * columns);
    });
  });
}

void MultiplyAndAdd(const IndirectProduct& product, const int64_t* rows, const int64_t* groups, float* c) {
  WithType(product.type, [&]<typename T>(T) HWY_ATTR {
    Multiply<T>(product, [=](int64_t row, uint64_t column, Vector sum) HWY_ATTR {
      float* to = c + rows[row] + groups[column / kColumnGroup] + (kLanes < kColumnGroup ? column % kColumnGroup : 0);
      hn::StoreU(hn::LoadU(kFloats, to) + sum, kFloats, to);
    });
  });
}

HWY_FLATTEN void PairRows(const Matrix matrix, float* lanes) {
  for (int64_t row = 0; row < matrix.rows; row += 2, lanes += matrix.columns) {
    ForEachVector(matrix.columns, [&](auto at) HWY_ATTR { at.Store(LanesDown<Bfloat16>(matrix, row, at), lanes); });
  }
}

HWY_FLATTEN void MoveThroughRelu(float* sums, const Matrix x, const Matrix dx) {
  WithType(x.type, [&]<typename T>(T) HWY_ATTR {
    ForEachVector(x.rows * x.columns, [&](auto at) HWY_ATTR {
      at.Store(hn::IfThenElseZero(at.Load(Row<T>(x, 0)) > Splat(0), at.Load(sums)), Row<T>(dx, 0));
      at.Store(Splat(0), sums);
    });
  });
}

}  // namespace
}  // namespace reprise::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reprise::kernels::cpu {

HWY_EXPORT(MultiplyAndRectify);
HWY_EXPORT(MultiplyAndAdd);
HWY_EXPORT(PairRows);
HWY_EXPORT(MoveThroughRelu);

void MultiplyAndRectify(const IndirectProduct& product, const float* bias, void* c) {
  HWY_DYNAMIC_DISPATCH(MultiplyAndRectify)(product, bias, c);
}

void MultiplyAndAdd(const IndirectProduct& product, const int64_t* rows, const int64_t* groups, float* c) {
  HWY_DYNAMIC_DISPATCH(MultiplyAndAdd)(product, rows, groups, c);
}

void PairRows(Matrix matrix, float* lanes) { HWY_DYNAMIC_DISPATCH(PairRows)(matrix, lanes); }

void MoveThroughRelu(float* sums, Matrix x, Matrix dx) { HWY_DYNAMIC_DISPATCH(MoveThroughRelu)(sums, x, dx); }

}  // namespace reprise::kernels::cpu
#endif  // HWY_ONCE
