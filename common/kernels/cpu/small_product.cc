#include "common/kernels/cpu/small_product.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "hwy/aligned_allocator.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/kernels/cpu/small_product.cc"
#include "hwy/foreach_target.h"
// The rest is compiled once per instruction set.
#include "common/kernels/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace reprise::kernels::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kPanelColumns = 16;
// A tile of sums fills about half of AVX-512's 32 registers, or most of the others' 16.
constexpr int kTileRows = kLanes == 16 ? 4 : 6;
constexpr int kTileVectors = kLanes == 16 ? 4 : 2;

// The sum's length in lanes.
template <typename T>
constexpr int64_t InLanes(int64_t depth) {
  return hwy::DivCeil(depth * sizeof(T), sizeof(float));
}

constexpr int64_t PanelSize(int64_t lanes) { return hwy::RoundUpTo(lanes, 16) * kPanelColumns; }

template <typename T>
struct Product {
  // Lane k of row r is at `a + r * a_row_stride + k * a_lane_stride`.
  const T* a;
  int64_t a_row_stride, a_lane_stride;
  int64_t depth;
  const float* b;
  // Row r of c starts from `start + r * start_stride`, or from zero.
  const float* start;
  int64_t start_stride;
  bool relu;
  Matrix c;
  Prefetcher* next;
};

// Computes kRows rows of c from `row`, in kVectors vectors of columns. `at` is the first of those.
template <int kRows, int kVectors, typename T, class At>
HWY_INLINE void Tile(const Product<T>& p, int64_t row, At at) {
  constexpr int64_t kPerLane = sizeof(float) / sizeof(T);
  const int64_t panel_size = PanelSize(InLanes<T>(p.depth));
  const T* a = p.a + row * p.a_row_stride;
  const float* b = p.b + at.begin / kPanelColumns * panel_size + at.begin % kPanelColumns;

  Vector sums[kRows * kVectors];
  const auto for_each_sum = [&](const auto& body) HWY_ATTR {
    Unrolled<kRows * kVectors>([&](int i) HWY_ATTR { body(i / kVectors, i % kVectors * kLanes, sums[i]); });
  };
  const auto add_lane = [&](size_t bytes) HWY_ATTR {
    for_each_sum([&](int r, int64_t column, Vector& sum) HWY_ATTR {
      float lane = 0;
      std::memcpy(&lane, a + r * p.a_row_stride, bytes);
      const float* weights = b + column / kPanelColumns * panel_size + column % kPanelColumns;
      sum = AddProducts<T>(Splat(lane), hn::Load(kFloats, weights), sum);
    });
  };

  for_each_sum([&](int r, int64_t column, Vector& sum) HWY_ATTR {
    sum = p.start == nullptr ? Splat(0) : at.Load(p.start + (row + r) * p.start_stride + column);
  });
  // One prefetch a lane hides behind the multiplications. A burst of them would wait for memory.
  constexpr int64_t kPrefetchBytes = 32;
  const std::byte* ahead = p.next->Take(p.depth / kPerLane * kPrefetchBytes);
  const int64_t ahead_stride = ahead == nullptr ? 0 : kPrefetchBytes;
  if (ahead == nullptr) ahead = reinterpret_cast<const std::byte*>(b);
  for (int64_t k = p.depth / kPerLane; k > 0; --k, a += p.a_lane_stride, b += kPanelColumns, ahead += ahead_stride) {
    __builtin_prefetch(ahead, /*rw=*/0, /*locality=*/2);
    add_lane(sizeof(float));
  }
  if (p.depth % kPerLane != 0) add_lane(sizeof(T));

  const Vector least = Splat(p.relu ? 0 : -std::numeric_limits<float>::infinity());
  WithType(p.c.type, [&, c = p.c]<typename Result>(Result) HWY_ATTR {
    for_each_sum([&](int r, int64_t column, Vector sum) HWY_ATTR {
      // On x86, Max gives its second operand if that is NaN.
      at.Store(hn::Max(least, sum), Row<Result>(c, row + r) + column);
    });
  });
}

// Goes down the rows from `row`, with lower tiles for the last.
template <int kRows, int kVectors, typename T, class At>
HWY_NOINLINE HWY_FLATTEN void Strip(const Product<T>& p, int64_t row, At at) {
  for (; row + kRows <= p.c.rows; row += kRows) Tile<kRows, kVectors>(p, row, at);
  if constexpr (kRows > 1) {
    if (row < p.c.rows) Strip<(kRows + 1) / 2, kVectors>(p, row, at);
  }
}

template <typename T>
void Multiply(const Product<T>& p) {
  int64_t column = 0;
  // A lone row needs more vectors, or each multiplication would wait for the one before.
  for (; p.c.rows == 1 && column + 8 * kLanes <= p.c.columns; column += 8 * kLanes) {
    Strip<1, 8>(p, 0, Columns<false>{column});
  }
  for (; column + kTileVectors * kLanes <= p.c.columns; column += kTileVectors * kLanes) {
    Strip<kTileRows, kTileVectors>(p, 0, Columns<false>{column});
  }
  for (; column < p.c.columns; column += kLanes) {
    Strip<8, 1>(p, 0, Columns<true>{column, std::min(p.c.columns - column, kLanes)});
  }
}

// Copies `source` into lanes that run down its columns.
template <typename T>
HWY_FLATTEN void Pack(const Matrix source, int64_t row_stride, int64_t panel_stride, float* target) {
  for (int64_t row = 0; row < source.rows; row += sizeof(float) / sizeof(T), target += row_stride) {
    ForEachVector(source.columns, [&](auto at) HWY_ATTR {
      const Vector lanes = LanesDown<T>(source, row, at);
      hn::Store(lanes, kFloats, target + at.begin / kPanelColumns * panel_stride + at.begin % kPanelColumns);
    });
  }
}

void SmallProduct(Matrix a, const void* b, const float* bias, bool relu, Matrix c, Prefetcher& next) {
  WithType(a.type, [&]<typename T>(T) HWY_ATTR {
    Multiply<T>({.a = Row<T>(a, 0),
                 .a_row_stride = a.columns,
                 .a_lane_stride = sizeof(float) / sizeof(T),
                 .depth = a.columns,
                 .b = static_cast<const float*>(b),
                 .start = bias,
                 .start_stride = 0,
                 .relu = relu,
                 .c = c,
                 .next = &next});
  });
}

void AddSmallGradient(Matrix x, Matrix dy, float* gradient, Prefetcher& next) {
  thread_local hwy::AlignedVector<float> scratch;
  WithType(x.type, [&]<typename T>(T) HWY_ATTR {
    constexpr int64_t kPerLane = sizeof(float) / sizeof(T);
    const int64_t lanes = InLanes<T>(x.rows);
    const int64_t x_size = hwy::DivCeil(x.columns, kPanelColumns) * PanelSize(lanes);
    // An odd number of cache lines, so that a column's lines do not evict each other.
    const int64_t dy_stride = (hwy::DivCeil(dy.columns, kPanelColumns) | 1) * kPanelColumns;
    scratch.resize(std::max<size_t>(scratch.size(), x_size + lanes * dy_stride));
    float* packed_x = scratch.data();
    float* packed_dy = packed_x + x_size;
    Pack<T>(dy, dy_stride, kPanelColumns, packed_dy);
    Pack<T>(x, kPanelColumns, PanelSize(lanes), packed_x);
    Multiply<T>({.a = reinterpret_cast<const T*>(packed_dy),
                 .a_row_stride = kPerLane,
                 .a_lane_stride = dy_stride * kPerLane,
                 .depth = x.rows,
                 .b = packed_x,
                 .start = gradient,
                 .start_stride = x.columns,
                 .relu = false,
                 .c = {gradient, Type::kFloat, dy.columns, x.columns},
                 .next = &next});
  });
}

HWY_FLATTEN void AddRows(const Matrix matrix, float* sum) {
  constexpr int64_t kBlockRows = 16;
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

HWY_EXPORT(SmallProduct);
HWY_EXPORT(AddSmallGradient);
HWY_EXPORT(AddRows);

void SmallProduct(Matrix a, const void* b, const float* bias, bool relu, Matrix c, Prefetcher& next) {
  HWY_DYNAMIC_DISPATCH(SmallProduct)(a, b, bias, relu, c, next);
}

void AddSmallGradient(Matrix x, Matrix dy, float* gradient, Prefetcher& next) {
  HWY_DYNAMIC_DISPATCH(AddSmallGradient)(x, dy, gradient, next);
}

void AddRows(Matrix matrix, float* sum) { HWY_DYNAMIC_DISPATCH(AddRows)(matrix, sum); }

}  // namespace reprise::kernels::cpu
#endif  // HWY_ONCE
