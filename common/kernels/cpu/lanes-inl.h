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

inline constexpr hn::ScalableTag<float> kFloats;
using Vector = hn::Vec<decltype(kFloats)>;

HWY_INLINE Vector Splat(float value) { return hn::Set(kFloats, value); }

// One vector's worth of a row's columns. Only the last of a row can be partial.
template <class Tag, bool kPartial>
struct Columns {
  int64_t begin;
  int64_t count;

  template <typename T>
  HWY_INLINE auto LoadRaw(const T* row) const {
    const hn::Rebind<T, Tag> tag;
    return kPartial ? hn::LoadN(tag, row + begin, count) : hn::LoadU(tag, row + begin);
  }
  HWY_INLINE auto Load(const float* row) const { return LoadRaw(row); }
  HWY_INLINE auto Load(const Bfloat16* row) const { return hn::PromoteTo(Tag(), LoadRaw(row)); }

  template <typename T>
  HWY_INLINE void StoreRaw(hn::Vec<hn::Rebind<T, Tag>> values, T* row) const {
    const hn::Rebind<T, Tag> tag;
    kPartial ? hn::StoreN(values, tag, row + begin, count) : hn::StoreU(values, tag, row + begin);
  }
  HWY_INLINE void Store(hn::Vec<Tag> values, float* row) const { StoreRaw(values, row); }
  HWY_INLINE void Store(hn::Vec<Tag> values, Bfloat16* row) const {
    StoreRaw(hn::DemoteTo(hn::Rebind<Bfloat16, Tag>(), values), row);
  }
};

template <class Tag = hn::ScalableTag<float>, typename Body>
HWY_INLINE void ForEachVector(int64_t width, const Body& body) {
  constexpr int64_t kLanes = hn::MaxLanes(Tag());
  int64_t begin = 0;
  for (; begin + kLanes <= width; begin += kLanes) body(Columns<Tag, false>{begin, kLanes});
  if (begin < width) body(Columns<Tag, true>{begin, width - begin});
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

}  // namespace reprise::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // COMMON_KERNELS_CPU_LANES_INL_H_
