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

// Each feature's mean and scale.
struct Normalization {
  // A mean is the sum of two floats, so that a large one costs 64-bit observations no precision.
  const float* means;
  const float* mean_remainders;
  const float* scales;
  float clip;

  REPRISE_PORTABLE Normalization From(int feature) const {
    return {means + feature, mean_remainders + feature, scales + feature, clip};
  }

  template <typename Value>
  REPRISE_PORTABLE float operator()(Value value, int i) const {
    using Exact = std::conditional_t<std::is_same_v<Value, float> || sizeof(Value) < 4, float, double>;
    const float x = (static_cast<float>(static_cast<Exact>(value) - means[i]) - mean_remainders[i]) * scales[i];
    return x < -clip ? -clip : (x > clip ? clip : x);
  }
};

// Writes normalised quantities and one-hot categories side by side.
struct EncodeFeatures {
  struct Source {
    const void* data;
    Element element;
    int elements;
    // Elements from one slot of the tape to the next.
    int64_t stride;
    // Where its features start in a row of `out`.
    int column;
    // For categories, each element's count. A value outside it sets none of the features.
    const int32_t* categories;
  };
  static constexpr int kMaxSources = 8;

  TapeView tape;
  std::array<Source, kMaxSources> sources;
  int source_count;
  Normalization normalization;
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
          Normalize(source, at, features + source.column, lanes);
        } else {
          OneHot(source, at, features + source.column, lanes);
        }
      }
      for (int64_t i = used_columns + lanes.index; i < out.columns; i += Lanes::kCount) Store(0.0F, features + i);
    });
  }

  template <typename Feature, typename Lanes>
  REPRISE_PORTABLE void Normalize(const Source& source, int64_t at, Feature* to, Lanes lanes) const {
    WithElements(source.data, source.element, [&](const auto* column) {
      const auto* values = column + at * source.stride;
      const Normalization normalize = normalization.From(source.column);
      const int count = source.elements;
      REPRISE_INDEPENDENT_LOOP
      for (int i = lanes.index; i < count; i += Lanes::kCount) Store(normalize(values[i], i), to + i);
    });
  }

  template <typename Feature, typename Lanes>
  REPRISE_PORTABLE static void OneHot(const Source& source, int64_t at, Feature* to, Lanes lanes) {
    const int32_t* values = static_cast<const int32_t*>(source.data) + at * source.stride;
    for (int element = 0; element < source.elements; ++element) {
      const int count = source.categories[element];
      const int value = values[element];
      for (int i = lanes.index; i < count; i += Lanes::kCount) Store(i == value ? 1.0F : 0.0F, to + i);
      to += count;
    }
  }
};

// The same for one key whose features have an order of their own. A slot may be cut into slices, which all get the same
// treatment.
struct GatherFeatures {
  TapeView tape;
  const void* data;
  Element element;
  int slices;
  int slice_elements;
  // For each feature: the element of the slice that it comes from. A negative one makes it zero.
  const int32_t* elements;
  // For each feature: the value that sets it. Null for quantities.
  const int32_t* categories;
  Normalization normalization;
  Matrix out;  // [slices * steps * sequences, features]

  int64_t rows() const { return tape.size(); }

  template <typename Lanes>
  REPRISE_PORTABLE void operator()(int64_t row, Lanes lanes) const {
    const int64_t at = tape.At(static_cast<int>(row));
    WithData(out, [&](auto* features) {
      for (int slice = 0; slice < slices; ++slice) {
        const int64_t from = (at * slices + slice) * slice_elements;
        auto* to = features + (slice * tape.size() + row) * out.columns;
        if (categories == nullptr) {
          WithElements(data, element, [&](const auto* column) { Gather(column + from, normalization, to, lanes); });
        } else {
          const auto one_hot = [wanted = categories](int32_t value, int i) { return value == wanted[i] ? 1.0F : 0.0F; };
          Gather(static_cast<const int32_t*>(data) + from, one_hot, to, lanes);
        }
      }
    });
  }

  template <typename Value, typename Encode, typename Feature, typename Lanes>
  REPRISE_PORTABLE void Gather(const Value* values, Encode encode, Feature* to, Lanes lanes) const {
    const int32_t* order = elements;
    const auto count = static_cast<int>(out.columns);
    REPRISE_INDEPENDENT_LOOP
    for (int i = lanes.index; i < count; i += Lanes::kCount) {
      const int32_t index = order[i];
      const float feature = encode(values[index < 0 ? 0 : index], i);
      Store(index < 0 ? 0.0F : feature, to + i);
    }
  }
};

// Stacks each frame on those before it, scales pixels to [0, 1], and moves each 4 x 4 patch into the channels. A
// convolution of size 8 and stride 4 then becomes one of size 2 and stride 1, which GPUs run ten times faster. Frames
// from before an episode's first row are black.
struct StackFrames {
  static constexpr int kPatch = 4;

  TapeView tape;          // With `stack - 1` rows before its first step.
  const uint8_t* frames;  // Each is [planes, height, width, channels].
  int planes;
  int height;
  int width;
  int channels;
  int stack;
  // [steps * sequences, height / 4, width / 4, stack (newest first), planes, 4, 4, channels]
  Matrix out;

  int64_t rows() const { return tape.size(); }

  // How many of a slot's frames are from its episode.
  REPRISE_PORTABLE int Visible(int64_t at) const {
    int visible = 1;
    while (visible < stack && !tape.first[at - int64_t{visible - 1} * tape.agents]) ++visible;
    return visible;
  }

  // One of a slot's `stack * planes` pictures.
  REPRISE_PORTABLE const uint8_t* Picture(int64_t at, int index) const {
    return frames +
           ((at - int64_t{index / planes} * tape.agents) * planes + index % planes) * height * width * channels;
  }

  template <typename Lanes>
  REPRISE_PORTABLE void operator()(int64_t row, Lanes lanes) const {
    const int64_t at = tape.At(static_cast<int>(row));
    const int visible = Visible(at) * planes;

    // A lane moves four bytes at a time, and keeps its place within the patches as far as it can.
    const int line = width * channels;
    const int quads = stack * planes * kPatch * channels;
    const int patches_at_once = std::max(1, Lanes::kCount / quads);
    const int across = width / kPatch;
    const bool aligned = line % 4 == 0 && reinterpret_cast<uintptr_t>(frames) % 4 == 0;
    WithData(out, [&](auto* data) {
      for (int place = lanes.index; place < quads * patches_at_once; place += Lanes::kCount) {
        const int quad = place % quads;
        const int picture = quad / (kPatch * channels);
        const float scale = picture < visible ? 1.0F / 255 : 0.0F;
        const uint8_t* from = Picture(at, picture) + (quad / channels % kPatch * line + quad % channels * 4);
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
