// Kernels that turn raw tape columns into the model's inputs.
#ifndef COMMON_KERNELS_PORTABLE_INPUTS_H_
#define COMMON_KERNELS_PORTABLE_INPUTS_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <type_traits>

#include "common/kernels/portable/lanes.h"
#include "common/kernels/portable/tape_view.h"

namespace reprise::kernels {

struct GatherFirst {
  TapeView tape;
  uint8_t* out;  // [steps, sequences]

  int64_t rows() const { return tape.steps; }

  template <typename Lanes>
  REPRISE_PORTABLE void operator()(int64_t step, Lanes lanes) const {
    for (int sequence = lanes.index; sequence < tape.sequences(); sequence += Lanes::kCount) {
      out[step * tape.sequences() + sequence] = tape.first[tape.At(static_cast<int>(step), sequence)];
    }
  }
};

// Writes normalised quantities and one-hot categories side by side.
struct EncodeFeatures {
  struct Source {
    const void* data;
    Element element;
    int elements;
    // Where its features start in a row of `out`, `means` and `scales`.
    int column;
    // For categories, each element's count. A value outside it sets none of the features.
    const int32_t* categories;
  };
  static constexpr int kMaxSources = 8;

  TapeView tape;
  std::array<Source, kMaxSources> sources;
  int source_count;
  // A mean is the sum of two floats, so that a large one costs 64-bit observations no precision.
  const float* means;
  const float* mean_remainders;
  const float* scales;
  float clip;
  // Columns from this one on are set to zero.
  int used_columns;
  Matrix out;  // [steps * sequences, features]

  int64_t rows() const { return tape.size(); }

  template <typename Lanes>
  REPRISE_PORTABLE void operator()(int64_t row, Lanes lanes) const {
    const int64_t at = tape.At(static_cast<int>(row));
    WithData(out, [&](auto* data) {
      auto* features = data + row * out.columns;
      for (int i = 0; i < source_count; ++i) {
        const Source& source = sources[i];
        if (source.categories == nullptr) {
          Normalize(source, at, features, lanes);
        } else {
          OneHot(source, at, features + source.column, lanes);
        }
      }
      for (int64_t i = used_columns + lanes.index; i < out.columns; i += Lanes::kCount) Store(0.0F, features + i);
    });
  }

  template <typename Feature, typename Lanes>
  REPRISE_PORTABLE void Normalize(const Source& source, int64_t at, Feature* features, Lanes lanes) const {
    WithElements(source.data, source.element, [&, limit = clip]<typename Value>(const Value* column) {
      using Exact = std::conditional_t<std::is_same_v<Value, float> || sizeof(Value) < 4, float, double>;
      const Value* values = column + at * source.elements;
      const float* mean = means + source.column;
      const float* remainder = mean_remainders + source.column;
      const float* scale = scales + source.column;
      Feature* to = features + source.column;
      const int count = source.elements;
      REPRISE_INDEPENDENT_LOOP
      for (int i = lanes.index; i < count; i += Lanes::kCount) {
        const float x = (static_cast<float>(static_cast<Exact>(values[i]) - mean[i]) - remainder[i]) * scale[i];
        Store(x < -limit ? -limit : (x > limit ? limit : x), to + i);
      }
    });
  }

  template <typename Feature, typename Lanes>
  REPRISE_PORTABLE static void OneHot(const Source& source, int64_t at, Feature* to, Lanes lanes) {
    const int32_t* values = static_cast<const int32_t*>(source.data) + at * source.elements;
    for (int element = 0; element < source.elements; ++element) {
      const int count = source.categories[element];
      const int value = values[element];
      for (int i = lanes.index; i < count; i += Lanes::kCount) Store(i == value ? 1.0F : 0.0F, to + i);
      to += count;
    }
  }
};

// Stacks each frame on those before it, scales pixels to [0, 1], and moves each 4 x 4 patch into the channels. A
// convolution of size 8 and stride 4 then becomes one of size 2 and stride 1, which GPUs run ten times faster. Frames
// from before an episode's first row are black.
struct StackFrames {
  static constexpr int kPatch = 4;

  TapeView tape;  // With `stack - 1` rows before its first step.
  const uint8_t* frames;
  int height;
  int width;
  int channels;
  int stack;
  // [steps * sequences, height / 4, width / 4, stack (newest first), 4, 4, channels]
  Matrix out;

  int64_t rows() const { return tape.size(); }

  template <typename Lanes>
  REPRISE_PORTABLE void operator()(int64_t row, Lanes lanes) const {
    const int64_t at = tape.At(static_cast<int>(row));
    int visible = 1;
    while (visible < stack && !tape.first[at - int64_t{visible - 1} * tape.agents]) ++visible;

    // A lane moves four bytes at a time, and keeps its place within the patches as far as it can.
    const int line = width * channels;
    const int64_t frame = int64_t{height} * line;
    const int quads = stack * kPatch * channels;
    const int patches_at_once = std::max(1, Lanes::kCount / quads);
    const int across = width / kPatch;
    const bool aligned = line % 4 == 0 && reinterpret_cast<uintptr_t>(frames) % 4 == 0;
    WithData(out, [&](auto* data) {
      for (int place = lanes.index; place < quads * patches_at_once; place += Lanes::kCount) {
        const int quad = place % quads;
        const int age = quad / (kPatch * channels);
        const float scale = age < visible ? 1.0F / 255 : 0.0F;
        const uint8_t* from = frames + (at - int64_t{age} * tape.agents) * frame +
                              (quad / channels % kPatch * line + quad % channels * 4);
        auto* to = data + row * out.columns + quad * 4;
        for (int y = 0; y < height / kPatch; ++y) {
          REPRISE_INDEPENDENT_LOOP
          for (int x = place / quads; x < across; x += patches_at_once) {
            ScaleQuad(from + (y * line + x * channels) * kPatch, aligned, scale, to + (y * across + x) * quads * 4);
          }
        }
      }
    });
  }

  template <typename Value>
  REPRISE_PORTABLE static void ScaleQuad(const uint8_t* from, bool aligned, float scale, Value* to) {
    struct alignas(4 * sizeof(Value)) Quad {
      Value values[4];
    };
    const uint32_t bytes = aligned ? *reinterpret_cast<const uint32_t*>(from)
                                   : from[0] | from[1] << 8 | from[2] << 16 | uint32_t{from[3]} << 24;
    Quad quad;
    for (int i = 0; i < 4; ++i) Store(static_cast<float>(bytes >> (8 * i) & 255) * scale, quad.values + i);
    *reinterpret_cast<Quad*>(to) = quad;
  }
};

}  // namespace reprise::kernels

#endif  // COMMON_KERNELS_PORTABLE_INPUTS_H_
