#include "common/kernels/cpu/reductions.h"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/kernels/cpu/reductions.cc"
#include "hwy/foreach_target.h"
// The rest is compiled once per instruction set.
#include "common/kernels/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace reprise::kernels::cpu::HWY_NAMESPACE {
namespace {

using Four = hn::FixedTag<float, 4>;

template <class V>
HWY_INLINE Vector AddProducts(V a, V b, Vector sum) {
  if constexpr (hwy::IsSame<V, Vector>()) {
    return hn::MulAdd(a, b, sum);
  } else {
    Vector odd = hn::Zero(kFloats);
    const Vector even = hn::ReorderWidenMulAccumulate(kFloats, a, b, sum, odd);
    return hn::RearrangeToOddPlusEven(even, odd);
  }
}

template <class Tag>
HWY_INLINE hn::Vec<Four> SumBlocks(Tag tag, hn::Vec<Tag> values) {
  if constexpr (hn::MaxLanes(tag) == 4) {
    return values;
  } else {
    const hn::Half<Tag> half;
    return SumBlocks(half, hn::LowerHalf(half, values) + hn::UpperHalf(half, values));
  }
}

HWY_INLINE Vector Fold(Vector a, Vector b) {
  return hn::InterleaveLower(kFloats, a, b) + hn::InterleaveUpper(kFloats, a, b);
}

// Four at once share the loads of `x` and the shuffles that sum their lanes.
template <typename T>
HWY_INLINE hn::Vec<Four> FourDots(const T* x, const std::array<const T*, 4>& weights, int64_t width) {
  Vector a = hn::Zero(kFloats), b = a, c = a, d = a;
  ForEachVector<hn::ScalableTag<T>>(width, [&](auto at) HWY_ATTR {
    const auto values = at.LoadRaw(x);
    a = AddProducts(values, at.LoadRaw(weights[0]), a);
    b = AddProducts(values, at.LoadRaw(weights[1]), b);
    c = AddProducts(values, at.LoadRaw(weights[2]), c);
    d = AddProducts(values, at.LoadRaw(weights[3]), d);
  });
  return SumBlocks(kFloats, Fold(Fold(a, c), Fold(b, d)));
}

template <typename T, typename Result>
HWY_FLATTEN void TypedProjectByDots(const Matrix weight, const float* bias, const Matrix x, bool relu, const Matrix y) {
  ForEachVector<Four>(y.columns, [&](auto outputs) HWY_ATTR {
    std::array<const T*, 4> weights;
    for (int64_t i = 0; i < 4; ++i) weights[i] = Row<T>(weight, outputs.begin + std::min(i, outputs.count - 1));
    const auto offsets = outputs.Load(bias);
    for (int64_t row = 0; row < x.rows; ++row) {
      const auto sums = FourDots(Row<T>(x, row), weights, x.columns) + offsets;
      outputs.Store(relu ? hn::IfThenZeroElse(sums < hn::Zero(Four()), sums) : sums, Row<Result>(y, row));
    }
  });
}

void ProjectByDots(const Layer& layer, Matrix x, bool relu, Matrix y) {
  if (y.type != x.type) return TypedProjectByDots<Bfloat16, float>(layer.weight, layer.bias, x, relu, y);
  WithType(x.type, [&]<typename T>(T) HWY_ATTR { TypedProjectByDots<T, T>(layer.weight, layer.bias, x, relu, y); });
}

HWY_FLATTEN void SumRows(const Matrix matrix, float* sum) {
  constexpr int64_t kBlockRows = 16;
  std::fill_n(sum, matrix.columns, 0.0F);
  WithType(matrix.type, [&]<typename T>(T) HWY_ATTR {
    for (int64_t begin = 0; begin < matrix.rows; begin += kBlockRows) {
      const int64_t end = std::min(begin + kBlockRows, matrix.rows);
      ForEachVector(matrix.columns, [&](auto at) HWY_ATTR {
        Vector block = hn::Zero(kFloats);
        for (int64_t row = begin; row < end; ++row) block += at.Load(Row<T>(matrix, row));
        at.Store(at.Load(sum) + block, sum);
      });
    }
  });
}

}  // namespace
}  // namespace reprise::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reprise::kernels::cpu {

HWY_EXPORT(ProjectByDots);
HWY_EXPORT(SumRows);

void ProjectByDots(const Layer& layer, Matrix x, bool relu, Matrix y) {
  HWY_DYNAMIC_DISPATCH(ProjectByDots)(layer, x, relu, y);
}

void SumRows(Matrix matrix, float* sum) { HWY_DYNAMIC_DISPATCH(SumRows)(matrix, sum); }

}  // namespace reprise::kernels::cpu
#endif  // HWY_ONCE
