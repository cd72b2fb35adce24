#include "actor/envs/resizer.h"

#include <algorithm>
#include <type_traits>

namespace reprise {
namespace {

constexpr int64_t kWhole = 65535;
constexpr uint16_t kRed = 19595;
constexpr uint16_t kGreen = 38470;
constexpr uint16_t kBlue = 7470;

// Eight of these are one instruction on any x86-64.
uint16_t Weigh(uint16_t value, uint16_t weight) { return (uint32_t{value} * weight) >> 16; }

template <int kPixelStride>
void TakeLuma(const uint16_t* in, int64_t channel_stride, int64_t width, uint16_t* out) {
#pragma omp simd
  for (int64_t x = 0; x < width; ++x) {
    const uint16_t* pixel = &in[x * kPixelStride];
    out[x] = Weigh(pixel[0], kRed) + Weigh(pixel[channel_stride], kGreen) + Weigh(pixel[2 * channel_stride], kBlue);
  }
}

}  // namespace

// In units of 1 / `to` of an input, input j spans [j * to, (j + 1) * to) and output i spans [i * from, (i + 1) * from).
Resizer::Filter::Filter(int from, int to) : taps(1) {
  for (int64_t i = 0; i < to; ++i)
    taps = std::max(taps, static_cast<int>(((i + 1) * from - 1) / to - i * from / to + 1));
  for (int64_t i = 0; i < to; ++i) {
    first.push_back(std::min(static_cast<int>(i * from / to), from - taps));
    const auto before = [&](int64_t j) { return std::clamp<int64_t>(j * to - i * from, 0, from) * kWhole / from; };
    for (int j = first[i]; j < first[i] + taps; ++j) weights.push_back(before(j + 1) - before(j));
  }
}

Resizer::Resizer(const PixelShape& from, const PixelShape& to)
    : from_(from),
      to_(to),
      rows_(from.height, to.height),
      columns_(from.width, to.width),
      row_(int64_t{from.width} * from.channels),
      grey_row_(from.width) {}

// Rows go first: they are long and contiguous, and leave less for the other two passes.
void Resizer::Apply(const uint8_t* in, uint8_t* out) {
  const int planes = from_.channels_first ? from_.channels : 1;
  const int64_t length = std::ssize(row_) / planes;
  const int64_t width = to_.width;
  for (int y = 0; y < to_.height; ++y) {
    for (int64_t plane = 0; plane < planes; ++plane) {
      BlendRows(&in[plane * from_.height * length], length, y, &row_[plane * length]);
    }
    if (to_.channels != from_.channels) {
      if (from_.channels_first) {
        TakeLuma<1>(row_.data(), length, from_.width, grey_row_.data());
      } else {
        TakeLuma<3>(row_.data(), 1, from_.width, grey_row_.data());
      }
      BlendColumns(grey_row_.data(), 1, &out[y * width]);
      continue;
    }
    for (int64_t channel = 0; channel < to_.channels; ++channel) {
      if (from_.channels_first) {
        BlendColumns(&row_[channel * length], 1, &out[(channel * to_.height + y) * width]);
      } else {
        BlendColumns(&row_[channel], to_.channels, &out[y * width * to_.channels + channel]);
      }
    }
  }
}

void Resizer::BlendRows(const uint8_t* plane, int64_t length, int y, uint16_t* out) const {
  std::fill_n(out, length, uint16_t{0});
  for (int tap = 0; tap < rows_.taps; ++tap) {
    const uint16_t weight = rows_.weights[y * rows_.taps + tap];
    const uint8_t* in = &plane[(rows_.first[y] + tap) * length];
#pragma omp simd
    for (int64_t i = 0; i < length; ++i) out[i] += Weigh(in[i] << 8, weight);
  }
}

void Resizer::BlendColumns(const uint16_t* in, int64_t stride, uint8_t* out) const {
  auto blend = [=, weight = columns_.weights.data(), this](auto taps) mutable {
    for (const int first : columns_.first) {
      uint32_t sum = 1U << 23;
      for (int tap = 0; tap < taps; ++tap) sum += uint32_t{in[(first + tap) * stride]} * *weight++;
      *out = sum >> 24;
      out += stride;
    }
  };
  // The usual counts are unrolled.
  switch (columns_.taps) {
    case 1:
      return blend(std::integral_constant<int, 1>());
    case 2:
      return blend(std::integral_constant<int, 2>());
    case 3:
      return blend(std::integral_constant<int, 3>());
    default:
      return blend(columns_.taps);
  }
}

}  // namespace reprise
