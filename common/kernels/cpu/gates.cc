#include "common/kernels/cpu/gates.h"

#include <algorithm>
#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/kernels/cpu/gates.cc"
#include "hwy/foreach_target.h"
// The rest is compiled once per instruction set.
#include "common/kernels/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace reprise::kernels::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE Vector Polynomial(Vector x, float constant, auto... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return Splat(constant);
  } else {
    return hn::MulAdd(Polynomial(x, higher...), x, Splat(constant));
  }
}

// 1 + 2^x, with x held to ±60, to a relative 2e-7 for fp32 and 1e-4 for bf16. NaN stays NaN.
template <typename T>
HWY_INLINE Vector OnePlusExp2(Vector x) {
  x = hn::Min(Splat(60), hn::Max(Splat(-60), x));
  // Adding this rounds to an integer, and leaves it in the low bits as a biased exponent.
  const Vector rounder = Splat(0x1.8p23F + 127);
  const Vector rounded = x + rounder;
  const Vector fraction = x - (rounded - rounder);
  const hn::RebindToSigned<Floats> integers;
  const Vector scale = hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(integers, rounded)));
  // Minimax fits of (2^fraction - 1) / fraction on [-1/2, 1/2].
  const Vector rise = hwy::IsSame<T, float>() ? Polynomial(fraction, 0.693146978F, 0.240222421F, 0.0555073375F,
                                                           0.00967151288F, 0.00132647274F)
                                              : Polynomial(fraction, 0.693282929F, 0.242210974F, 0.0550089322F);
  return hn::MulAdd(hn::MulAdd(rise, fraction, Splat(1)), scale, Splat(1));
}

template <typename T>
HWY_INLINE Vector Sigmoid(Vector x) {
  return Splat(1) / OnePlusExp2<T>(x * Splat(-std::numbers::log2e_v<float>));
}

template <typename T>
HWY_INLINE Vector Tanh(Vector x) {
  return Splat(2) / OnePlusExp2<T>(x * Splat(-2 * std::numbers::log2e_v<float>)) - Splat(1);
}

// Derivatives, from the functions' values.
HWY_INLINE Vector SigmoidSlope(Vector y) { return hn::NegMulAdd(y, y, y); }
HWY_INLINE Vector TanhSlope(Vector y) { return hn::NegMulAdd(y, y, Splat(1)); }

template <typename T>
struct SlopeRow {
  SlopeRow() = default;
  SlopeRow(const Slopes& slopes, int64_t row)
      : input(Row<T>(slopes.input, row)),
        recurrent(Row<T>(slopes.recurrent, row)),
        forgotten(Row<T>(slopes.forgotten, row)),
        output(Row<T>(slopes.output, row)) {}

  T* input = nullptr;
  T* recurrent = nullptr;
  T* forgotten = nullptr;
  T* output = nullptr;
};

template <typename T>
HWY_INLINE void LstmForward(int64_t width, const float* input, const float* recurrent, float* state, T* y,
                            const SlopeRow<T> slopes) {
  const auto gate = [&](auto at, int index)
                        HWY_ATTR { return at.Load(input + index * width) + at.Load(recurrent + index * width); };
  // Two short loops overlap their iterations better than one long one.
  ForEachVector(width, [&](auto at) HWY_ATTR {
    const Vector i = Sigmoid<T>(gate(at, 0)), f = Sigmoid<T>(gate(at, 1)), g = Tanh<T>(gate(at, 2));
    const Vector old_c = at.Load(state + width);
    at.Store(hn::MulAdd(f, old_c, i * g), state + width);
    if (slopes.input == nullptr) return;
    at.Store(g * SigmoidSlope(i), slopes.input);
    at.Store(old_c * SigmoidSlope(f), slopes.input + width);
    at.Store(i * TanhSlope(g), slopes.input + 2 * width);
    at.Store(Splat(1) - f, slopes.forgotten);
  });
  ForEachVector(width, [&](auto at) HWY_ATTR {
    const Vector o = Sigmoid<T>(gate(at, 3)), squashed = Tanh<T>(at.Load(state + width));
    at.Store(o * squashed, state);
    at.Store(o * squashed, y);
    if (slopes.input == nullptr) return;
    at.Store(squashed * SigmoidSlope(o), slopes.input + 3 * width);
    at.Store(o * TanhSlope(squashed), slopes.output);
  });
}

template <typename T>
HWY_INLINE void GruForward(int64_t width, float* input, const float* recurrent, float* state, T* y,
                           const SlopeRow<T> slopes) {
  ForEachVector(2 * width, [&](auto at) HWY_ATTR { at.Store(Sigmoid<T>(at.Load(input) + at.Load(recurrent)), input); });
  ForEachVector(width, [&](auto at) HWY_ATTR {
    const Vector r = at.Load(input), z = at.Load(input + width);
    const Vector recalled = at.Load(recurrent + 2 * width);
    const Vector n = Tanh<T>(hn::MulAdd(r, recalled, at.Load(input + 2 * width)));
    const Vector gap = at.Load(state) - n;
    const Vector h = hn::MulAdd(z, gap, n);
    at.Store(h, state);
    at.Store(h, y);
    if (slopes.input == nullptr) return;
    const Vector by_n = (Splat(1) - z) * TanhSlope(n);
    at.Store(by_n * recalled * SigmoidSlope(r), slopes.input);
    at.Store(gap * SigmoidSlope(z), slopes.input + width);
    at.Store(by_n, slopes.input + 2 * width);
    at.Store(by_n * r, slopes.recurrent + 2 * width);
    at.Store(Splat(1) - z, slopes.forgotten);
  });
}

template <typename T>
HWY_INLINE void CellBackward(Cell cell, int64_t width, const T* dy, const float* later_dh, float* dmemory,
                             const SlopeRow<T> slopes) {
  ForEachVector(width, [&](auto at) HWY_ATTR {
    const auto chain = [&](Vector gradient, T* slope) HWY_ATTR {
      const Vector result = gradient * at.Load(slope);
      at.Store(result, slope);
      return result;
    };
    const Vector dh = at.Load(dy) + at.Load(later_dh);
    Vector total = at.Load(dmemory);
    if (cell == Cell::kLstm) {
      total = hn::MulAdd(dh, at.Load(slopes.output), total);
      for (int gate = 0; gate < 3; ++gate) chain(total, slopes.input + gate * width);
      chain(dh, slopes.input + 3 * width);
    } else {
      total += dh;
      // The two projections of r and z are summed, so they share a gradient.
      at.Store(chain(total, slopes.input), slopes.recurrent);
      at.Store(chain(total, slopes.input + width), slopes.recurrent + width);
      chain(total, slopes.input + 2 * width);
      chain(total, slopes.recurrent + 2 * width);
    }
    at.Store(hn::NegMulAdd(total, at.Load(slopes.forgotten), total), dmemory);
  });
}

HWY_FLATTEN void BeginStep(const uint8_t* first, const Matrix state, const Matrix h) {
  WithType(h.type, [&]<typename T>(T) HWY_ATTR {
    for (int64_t row = 0; row < h.rows; ++row) {
      float* source = Row<float>(state, row);
      T* target = Row<T>(h, row);
      if (first[row] != 0) std::fill_n(source, state.columns, 0.0F);
      ForEachVector(h.columns, [&](auto at) HWY_ATTR { at.Store(at.Load(source), target); });
    }
  });
}

HWY_FLATTEN void GatesForward(const ForwardStep& step, int64_t begin, int64_t end) {
  WithType(step.y.type, [&]<typename T>(T) HWY_ATTR {
    for (int64_t row = begin; row < end; ++row) {
      float* input = Row<float>(step.input, row);
      const float* recurrent = Row<float>(step.recurrent, row);
      float* state = Row<float>(step.state, row);
      const auto slopes = step.slopes == nullptr ? SlopeRow<T>() : SlopeRow<T>(*step.slopes, row);
      if (step.cell == Cell::kLstm) {
        LstmForward(step.y.columns, input, recurrent, state, Row<T>(step.y, row), slopes);
      } else {
        GruForward(step.y.columns, input, recurrent, state, Row<T>(step.y, row), slopes);
      }
    }
  });
}

HWY_FLATTEN void GatesBackward(const BackwardStep& step, int64_t begin, int64_t end) {
  WithType(step.dy.type, [&]<typename T>(T) HWY_ATTR {
    for (int64_t row = begin; row < end; ++row) {
      CellBackward(step.cell, step.dy.columns, Row<T>(step.dy, row), Row<float>(step.dh, row),
                   Row<float>(step.dmemory, row), SlopeRow<T>(step.slopes, row));
    }
  });
}

}  // namespace
}  // namespace reprise::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reprise::kernels::cpu {

HWY_EXPORT(BeginStep);
HWY_EXPORT(GatesForward);
HWY_EXPORT(GatesBackward);

void BeginStep(const uint8_t* first, Matrix state, Matrix h) { HWY_DYNAMIC_DISPATCH(BeginStep)(first, state, h); }

void GatesForward(const ForwardStep& step, int64_t begin, int64_t end) {
  HWY_DYNAMIC_DISPATCH(GatesForward)(step, begin, end);
}

void GatesBackward(const BackwardStep& step, int64_t begin, int64_t end) {
  HWY_DYNAMIC_DISPATCH(GatesBackward)(step, begin, end);
}

}  // namespace reprise::kernels::cpu
#endif  // HWY_ONCE
