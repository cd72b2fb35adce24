// A layer's gradient is a sum over thousands of rows. For a small layer only splitting the rows fills the GPU: each
// block sums a part of them, and a second kernel adds the parts in a fixed order.
#include <mma.h>

#include <algorithm>

#include "common/kernels/cuda/linear.h"
#include "common/kernels/cuda/matmul.h"
#include "common/kernels/cuda/primitives.cuh"

namespace reprise::kernels::cuda {
namespace {

namespace wmma = nvcuda::wmma;

constexpr int kMostParts = 32;
constexpr int kThreads = 256;
constexpr int kWarps = kThreads / kWarpSize;
// A block multiplies kSlab rows at a time into a square tile of the gradient.
constexpr int kTile = 64;
constexpr int kSlab = 128;
constexpr int kMostTiles = 16;
constexpr int kFragment = 16;

// Partial sums, [count, rows, columns]. A row is an output's: its weights' gradient, then its bias's in `bias_column`.
struct Parts {
  float* data;
  int count;
  int rows;
  int columns;
  int bias_column;

  size_t bytes() const { return sizeof(float) * count * rows * columns; }
};

__global__ void AddParts(Parts parts, int outputs, int inputs, LayerGradient gradient) {
  const int index = ElementIndex(), output = index / (inputs + 1), input = index % (inputs + 1);
  if (output >= outputs) return;
  const float* first = parts.data + output * parts.columns + (input < inputs ? input : parts.bias_column);
  float sum = 0;
#pragma unroll
  for (int part = 0; part < kMostParts; ++part) {
    sum += part < parts.count ? first[part * parts.rows * parts.columns] : 0;
  }
  (input < inputs ? gradient.weight[output * inputs + input] : gradient.bias[output]) = sum;
}

template <typename T>
__global__ void SumColumns(const T* dy, int64_t rows, Parts parts) {
  __shared__ float sums[kWarps][kWarpSize];
  const int output = blockIdx.x * kWarpSize + threadIdx.x;
  float sum = 0;
  if (output < parts.rows) {
#pragma unroll 8
    for (int64_t row = blockIdx.y * kWarps + threadIdx.y; row < rows; row += kMostParts * kWarps) {
      sum += static_cast<float>(dy[row * parts.rows + output]);
    }
  }
  sums[threadIdx.y][threadIdx.x] = sum;
  __syncthreads();
  if (threadIdx.y != 0 || output >= parts.rows) return;
  for (int warp = 1; warp < kWarps; ++warp) sum += sums[warp][threadIdx.x];
  parts.data[blockIdx.y * parts.rows + output] = sum;
}

// The padding spreads rows over the banks.
constexpr int kSlabStride = kTile + Vector::kSize;
using Slab = Bf16[kSlab][kSlabStride];

// Zeros stand for whatever lies outside the matrix.
template <bool kVectorRows>
__device__ void LoadSlab(const Matrix& matrix, int64_t first_row, int first_column, Slab& slab) {
  constexpr int kWidth = kVectorRows ? Vector::kSize : 1, kPerRow = kTile / kWidth;
  const int column = threadIdx.x % kPerRow * kWidth;
#pragma unroll
  for (int pass = 0; pass < kSlab * kPerRow / kThreads; ++pass) {
    const int row = (pass * kThreads + threadIdx.x) / kPerRow;
    const Bf16* from =
        static_cast<const Bf16*>(matrix.data) + (first_row + row) * matrix.columns + first_column + column;
    const bool inside = first_row + row < matrix.rows && first_column + column < matrix.columns;
    if constexpr (kVectorRows) {
      StoreVector(LoadVectorOrZero(from, inside), &slab[row][column]);
    } else {
      slab[row][column] = __ushort_as_bfloat16(inside ? __ldg(reinterpret_cast<const uint16_t*>(from)) : 0);
    }
  }
}

// Blocks are [input tile, output tile, part]. A warp has 16 outputs and 32 inputs. The bias is the weight of an input
// that is always one.
template <bool kVectorX, bool kVectorDy>
__global__ void __launch_bounds__(kThreads) MultiplyParts(Matrix x, Matrix dy, Parts parts) {
  __shared__ alignas(32) Slab x_slab;
  __shared__ alignas(32) Slab dy_slab;
  const int warp = threadIdx.x / kWarpSize, output = warp / 2 * kFragment, input = warp % 2 * 2 * kFragment;
  const bool has_bias = blockIdx.x == 0 && input == 0;
  wmma::fragment<wmma::matrix_a, kFragment, kFragment, kFragment, Bf16, wmma::col_major> dy_fragment;
  wmma::fragment<wmma::matrix_b, kFragment, kFragment, kFragment, Bf16, wmma::row_major> x_fragment, ones;
  wmma::fragment<wmma::accumulator, kFragment, kFragment, kFragment, float> weights[2], bias;
  wmma::fill_fragment(ones, Bf16(1.0F));
  wmma::fill_fragment(bias, 0);
  weights[0] = weights[1] = bias;

  for (int64_t first_row = blockIdx.z * kSlab; first_row < x.rows; first_row += parts.count * kSlab) {
    LoadSlab<kVectorX>(x, first_row, blockIdx.x * kTile, x_slab);
    LoadSlab<kVectorDy>(dy, first_row, blockIdx.y * kTile, dy_slab);
    __syncthreads();
#pragma unroll
    for (int row = 0; row < kSlab; row += kFragment) {
      wmma::load_matrix_sync(dy_fragment, &dy_slab[row][output], kSlabStride);
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        wmma::load_matrix_sync(x_fragment, &x_slab[row][input + i * kFragment], kSlabStride);
        wmma::mma_sync(weights[i], dy_fragment, x_fragment, weights[i]);
      }
      if (has_bias) wmma::mma_sync(bias, dy_fragment, ones, bias);
    }
    __syncthreads();
  }

  float* to = parts.data + (blockIdx.z * parts.rows + blockIdx.y * kTile + output) * parts.columns;
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    wmma::store_matrix_sync(to + blockIdx.x * kTile + input + i * kFragment, weights[i], parts.columns,
                            wmma::mem_row_major);
  }
  if (has_bias) wmma::store_matrix_sync(to + parts.bias_column, bias, parts.columns, wmma::mem_row_major);
}

void SmallLayerGradient(Matrix x, Matrix dy, dim3 tiles, LayerGradient gradient) {
  constexpr int kEnoughBlocks = 256;
  const int most_parts = std::min<int>(kMostParts, kEnoughBlocks / (tiles.x * tiles.y));
  const int64_t slabs = DivideUp(x.rows, kSlab);
  const int rows = tiles.y * kTile, weight_columns = tiles.x * kTile;
  Parts parts{.count = static_cast<int>(DivideUp(slabs, DivideUp(slabs, most_parts))),
              .rows = rows,
              .columns = weight_columns + kFragment,
              .bias_column = weight_columns};
  const Scratch scratch = NewScratch(parts.bytes());
  parts.data = static_cast<float*>(scratch.get());

  constexpr void (*kKernels[2][2])(Matrix, Matrix, Parts) = {{MultiplyParts<false, false>, MultiplyParts<false, true>},
                                                             {MultiplyParts<true, false>, MultiplyParts<true, true>}};
  Launch(kKernels[HasVectorRows(x)][HasVectorRows(dy)], dim3(tiles.x, tiles.y, parts.count), kThreads, x, dy, parts);
  LaunchElements(AddParts, dy.columns * (x.columns + 1), parts, dy.columns, x.columns, gradient);
}

void BiasGradient(Matrix dy, LayerGradient gradient) {
  Parts parts{.count = kMostParts, .rows = static_cast<int>(dy.columns), .columns = 1, .bias_column = 0};
  const Scratch scratch = NewScratch(parts.bytes());
  parts.data = static_cast<float*>(scratch.get());
  WithType(dy.type, [&]<typename T>(T) {
    Launch(SumColumns<T>, dim3(DivideUp(dy.columns, kWarpSize), kMostParts), dim3(kWarpSize, kWarps),
           static_cast<const T*>(dy.data), dy.rows, parts);
  });
  LaunchElements(AddParts, dy.columns, parts, dy.columns, /*inputs=*/0, gradient);
}

}  // namespace

void LinearWeightGradient(Matrix x, Matrix dy, LayerGradient gradient) {
  const dim3 tiles(DivideUp(x.columns, kTile), DivideUp(dy.columns, kTile));
  if (x.type == Type::kBfloat16 && tiles.x * tiles.y <= kMostTiles) return SmallLayerGradient(x, dy, tiles, gradient);
  Matmul({.left = dy,
          .transpose_left = true,
          .right = x,
          .result = {.data = gradient.weight, .type = Type::kFloat, .rows = dy.columns, .columns = x.columns}});
  BiasGradient(dy, gradient);
}

}  // namespace reprise::kernels::cuda
