// Walks rows of any length and either type as vectors of fp32. Highway includes this once per instruction set.
#if defined(COMMON_KERNELS_CPU_LANES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef COMMON_KERNELS_CPU_LANES_INL_H_
#undef COMMON_KERNELS_CPU_LANES_INL_H_
#else
#define COMMON_KERNELS_CPU_LANES_INL_H_
#endif

#include <cstdint>

#include "common/kernels/backend.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace reprise::kernels::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Bfloat16 = hwy::bfloat16_t;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;

inline constexpr Floats kFloats;
inline constexpr int64_t kLanes = hn::MaxLanes(kFloats);

HWY_INLINE Vector Splat(float value) { return hn::Set(kFloats, value); }

// One vector's worth of a row's columns. Only the last of a row can be partial.
template <bool kPartial>
struct Columns {
  int64_t begin;
  int64_t count = kLanes;

  template <typename T>
  HWY_INLINE Vector Load(const T* row) const {
    const hn::Rebind<T, Floats> tag;
    const auto values = kPartial ? hn::LoadN(tag, row + begin, count) : hn::LoadU(tag, row + begin);
    if constexpr (hwy::IsSame<T, float>()) {
      return values;
    } else {
      return hn::PromoteTo(kFloats, values);
    }
  }

  template <typename T>
  HWY_INLINE void Store(Vector values, T* row) const {
    const hn::Rebind<T, Floats> tag;
    hn::Vec<decltype(tag)> narrowed;
    if constexpr (hwy::IsSame<T, float>()) {
      narrowed = values;
    } else {
      narrowed = hn::DemoteTo(tag, values);
    }
    kPartial ? hn::StoreN(narrowed, tag, row + begin, count) : hn::StoreU(narrowed, tag, row + begin);
  }
};

template <typename Body>
HWY_INLINE void ForEachVector(int64_t width, const Body& body) {
  int64_t begin = 0;
  for (; begin + kLanes <= width; begin += kLanes) body(Columns<false>{begin});
  if (begin < width) body(Columns<true>{begin, width - begin});
}

// A loop that is always unrolled, so that arrays which it indexes stay in registers.
template <int kCount, typename Body>
HWY_INLINE void Unrolled(const Body& body) {
  if constexpr (kCount > 1) Unrolled<kCount - 1>(body);
  body(kCount - 1);
}

// Calls `body` with a value of the C++ type for `type`.
template <typename Body>
HWY_INLINE void WithType(Type type, const Body& body) {
  type == Type::kFloat ? body(float{}) : body(Bfloat16{});
}

template <typename T>
HWY_INLINE T* Row(const Matrix& matrix, int64_t row) {
  return static_cast<T*>(matrix.data) + row * matrix.columns;
}

// Each lane of `a` and `b` is one fp32 value or two of bf16.
template <typename T>
HWY_INLINE Vector AddProducts(Vector a, Vector b, Vector sum) {
  if constexpr (hwy::IsSame<T, float>()) {
    return hn::MulAdd(a, b, sum);
  } else {
    const hn::ScalableTag<Bfloat16> pairs;
    Vector odd = hn::Zero(kFloats);
    const Vector even = hn::ReorderWidenMulAccumulate(kFloats, hn::BitCast(pairs, a), hn::BitCast(pairs, b), sum, odd);
    return hn::RearrangeToOddPlusEven(even, odd);
  }
}

// Lanes that run down the columns from `row`.
template <typename T, class At>
HWY_INLINE Vector LanesDown(const Matrix& source, int64_t row, At at) {
  Vector lanes = at.Load(Row<T>(source, row));
  if constexpr (hwy::IsSame<T, Bfloat16>()) {
    lanes = hn::BitCast(kFloats, hn::ShiftRight<16>(hn::BitCast(hn::RebindToUnsigned<Floats>(), lanes)));
    if (row + 1 < source.rows) lanes = hn::Or(lanes, at.Load(Row<T>(source, row + 1)));
  }
  return lanes;
}

}  // namespace reprise::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // COMMON_KERNELS_CPU_LANES_INL_H_
