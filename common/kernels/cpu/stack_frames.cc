#include "common/kernels/cpu/stack_frames.h"

#include <cstring>
#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/kernels/cpu/stack_frames.cc"
#include "hwy/foreach_target.h"
// The rest is compiled once per instruction set.
#include "common/kernels/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace reprise::kernels::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kPatch = StackFrames::kPatch;

// Copies the patches of four lines of one plane, `step` bytes apart.
HWY_INLINE void CopyPatches(const uint8_t* from, int64_t line, int64_t channels, int64_t step, uint8_t* to) {
  const int64_t run = kPatch * channels;
  for (const uint8_t* end = from + line - run; from <= end; from += run, to += step) {
    for (int64_t i = 0; i < run; i += 4) {
      Unrolled<kPatch>([&](int y) HWY_ATTR { std::memcpy(to + y * run + i, from + y * line + i, 4); });
    }
  }
}

template <typename T>
HWY_INLINE void Scale(const uint8_t* from, int64_t count, T* to) {
  const hn::RebindToSigned<Floats> integers;
  for (int64_t i = 0; i < count; i += kLanes) {
    const auto bytes = hn::LoadU(hn::Rebind<uint8_t, Floats>(), from + i);
    Columns<false>{i}.Store(hn::ConvertTo(kFloats, hn::PromoteTo(integers, bytes)) * Splat(1.0F / 255), to);
  }
}

HWY_FLATTEN void StackByLines(const StackFrames& kernel) {
  const int64_t channels = kernel.channels;
  const int64_t line = kernel.width * channels;
  const int64_t patch = kPatch * kPatch * channels;
  const int64_t step = patch * kernel.planes * kernel.stack;
  const int64_t size = kernel.width / kPatch * step;
  thread_local std::vector<uint8_t> staging;
  staging.resize(size);
  uint8_t* bytes = staging.data();
  for (int64_t row = 0; row < kernel.rows(); ++row) {
    const int64_t at = kernel.tape.At(static_cast<int>(row));
    const int visible = kernel.Visible(at);
    if (visible < kernel.stack) std::memset(bytes, 0, size);
    for (int64_t y = 0; y < kernel.height / kPatch; ++y) {
      for (int picture = 0; picture < visible * kernel.planes; ++picture) {
        const uint8_t* from = kernel.Picture(at, picture) + y * kPatch * line;
        // Grey is the usual case, and a constant unrolls the copy.
        channels == 1 ? CopyPatches(from, line, 1, step, bytes + picture * patch)
                      : CopyPatches(from, line, channels, step, bytes + picture * patch);
      }
      WithType(kernel.out.type,
               [&]<typename T>(T) HWY_ATTR { Scale(bytes, size, Row<T>(kernel.out, row) + y * size); });
    }
  }
}

}  // namespace
}  // namespace reprise::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reprise::kernels::cpu {

HWY_EXPORT(StackByLines);

void StackByLines(const StackFrames& kernel) { HWY_DYNAMIC_DISPATCH(StackByLines)(kernel); }

}  // namespace reprise::kernels::cpu
#endif  // HWY_ONCE
