// A table with a row for each value of each element of a key of categories. A slot's rows are added up.
#ifndef COMMON_KERNELS_PORTABLE_EMBEDDING_H_
#define COMMON_KERNELS_PORTABLE_EMBEDDING_H_

#include <cstdint>

#include "common/kernels/portable/lanes.h"
#include "common/kernels/portable/tape_view.h"

namespace reprise::kernels {

struct Embed {
  TapeView tape;
  const int32_t* values;
  int elements;
  // [elements + 1]: where each element's rows start. A value outside them adds nothing.
  const int32_t* starts;
  const float* table;
  int32_t* chosen;  // [elements, steps * sequences]: the rows, or -1.
  float* sums;      // [steps * sequences, width]
  Matrix out;       // The same in the compute type. In fp32 it may be `sums` itself.

  int64_t rows() const { return tape.size(); }

  template <typename Lanes>
  REPRISE_PORTABLE void operator()(int64_t row, Lanes lanes) const {
    const int32_t* slot = values + tape.At(static_cast<int>(row)) * elements;
    const auto width = static_cast<int>(out.columns);
    float* sum = sums + row * width;
    for (int i = lanes.index; i < width; i += Lanes::kCount) sum[i] = 0;
    for (int element = 0; element < elements; ++element) {
      const int32_t value = slot[element];
      const int32_t entry = value >= 0 && value < starts[element + 1] - starts[element] ? starts[element] + value : -1;
      if (lanes.index == 0) chosen[element * tape.size() + row] = entry;
      if (entry < 0) continue;
      const float* from = table + int64_t{entry} * width;
      REPRISE_INDEPENDENT_LOOP
      for (int i = lanes.index; i < width; i += Lanes::kCount) sum[i] += from[i];
    }
    WithData(out, [&](auto* data) {
      for (int i = lanes.index; i < width; i += Lanes::kCount) Store(sum[i], data + row * width + i);
    });
  }
};

// Adds dy's rows to those of the table's gradient that Embed chose. Each of these belongs to one team, which adds in
// the batch's order, so the result is always the same.
struct EmbedGradient {
  const int32_t* chosen;
  int elements;
  // Teams for each element: a power of two.
  int teams;
  Matrix dy;
  float* gradient;

  int64_t rows() const { return int64_t{elements} * teams; }

  template <typename Lanes>
  REPRISE_PORTABLE void operator()(int64_t row, Lanes lanes) const {
    const int32_t* entries = chosen + row / teams * dy.rows;
    const auto width = static_cast<int>(dy.columns);
    WithData(dy, [&](const auto* data) {
      for (int64_t slot = 0; slot < dy.rows; ++slot) {
        const int32_t entry = entries[slot];
        if (entry < 0 || ((entry ^ row) & (teams - 1)) != 0) continue;
        float* to = gradient + int64_t{entry} * width;
        REPRISE_INDEPENDENT_LOOP
        for (int i = lanes.index; i < width; i += Lanes::kCount) to[i] += Widen(data[slot * width + i]);
      }
    });
  }
};

}  // namespace reprise::kernels

#endif  // COMMON_KERNELS_PORTABLE_EMBEDDING_H_
