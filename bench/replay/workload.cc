#include "bench/replay/workload.h"

#include <algorithm>
#include <cstdlib>
#include <random>

#include "common/spec/spec.h"

namespace reprise::replay {
namespace {

constexpr int64_t kSide = 84;

// Goes from `span` down to 0 and back.
int64_t Bounce(int64_t time, int64_t span) { return std::abs(time % (2 * span) - span); }

// A court with two walls, two paddles, a ball and a score bar.
std::vector<uint8_t> DrawFrames() {
  std::vector<uint8_t> frames(RecordedRows::kRows * kSide * kSide, 87);
  for (int64_t time = 0; time < RecordedRows::kRows; ++time) {
    const auto fill = [&](int64_t top, int64_t left, int64_t height, int64_t width, uint8_t shade) {
      for (int64_t y = top; y < top + height; ++y)
        std::fill_n(&frames[(time * kSide + y) * kSide + left], width, shade);
    };
    fill(10, 0, 4, kSide, 236);
    fill(78, 0, 6, kSide, 236);
    fill(2, 20, 6, 1 + time / 100, 148);
    fill(14 + Bounce(2 * time, 57), 8, 7, 2, 148);
    fill(14 + Bounce(5 * time + 11, 56), 74, 7, 2, 147);
    fill(14 + Bounce(3 * time, 61), 10 + Bounce(2 * time, 62), 2, 2, 236);
  }
  return frames;
}

template <typename Element, typename Make>
std::vector<Element> Generate(int64_t count, const Make& make) {
  std::vector<Element> values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = static_cast<Element>(make(i));
  return values;
}

}  // namespace

template <typename Element>
void RecordedRows::AddColumn(const v1::TensorSpec& tensor, const std::vector<Element>& values) {
  *table_.add_row_columns()->mutable_tensor() = tensor;
  row_bytes_.push_back(TensorBytes(tensor));
  const auto* const bytes = reinterpret_cast<const char*>(values.data());
  columns_.emplace_back(bytes, bytes + kRows * row_bytes_.back());
}

RecordedRows::RecordedRows(const Workload& workload) {
  table_.set_name(workload.name);
  table_.set_window_rows(workload.window_rows);
  table_.set_selector(v1::SELECTOR_PRIORITIZED);
  table_.set_priority_exponent(0.9);
  table_.set_capacity_items(1'000'000);
  table_.set_capacity_bytes(int64_t{1} << 30);
  if (workload.pixels) {
    AddColumn(MakeTensorSpec("observation", v1::DATA_TYPE_UINT8, {kSide, kSide}), DrawFrames());
    table_.mutable_row_columns(0)->set_compressed(true);
  } else {
    std::mt19937 random(0);
    std::normal_distribution<float> normal;
    AddColumn(MakeTensorSpec("observation", v1::DATA_TYPE_FLOAT32, {16}),
              Generate<float>(kRows * 16, [&](int64_t) { return normal(random); }));
  }
  AddColumn(MakeTensorSpec("legal", v1::DATA_TYPE_BOOL, {4}), std::vector<uint8_t>(kRows * 4, 1));
  AddColumn(MakeTensorSpec("standing", v1::DATA_TYPE_INT8), std::vector<int8_t>(kRows));
  AddColumn(MakeTensorSpec("action", v1::DATA_TYPE_INT32), Generate<int32_t>(kRows, [](int64_t i) { return i % 4; }));
  AddColumn(MakeTensorSpec("reward", v1::DATA_TYPE_FLOAT32), Generate<float>(kRows, [](int64_t i) { return i % 3; }));
}

}  // namespace reprise::replay
