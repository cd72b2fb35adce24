// The fast recurrence, in bf16: one kernel runs every step, with the recurrent weights in its registers.
//
// A block has room for the weights of 128 units that are 128 wide, so a wider layer is shared by a cluster:
//
//   width up to   blocks   units of a block   sequences
//   128           1        128                4
//   256           4        64                 8
//   512           16       32                 16
//
// Each step has two phases. In the product, each warp multiplies its part of the weights on the tensor cores. In the
// other, each thread does the arithmetic of two neighbouring units of one sequence. They meet in shared memory, where
// values lie in *pieces* of [sequences, 32 units], in the order of the threads. Clusters never wait for each other.
#ifndef COMMON_KERNELS_CUDA_RESIDENT_CUH_
#define COMMON_KERNELS_CUDA_RESIDENT_CUH_

#include <cstdlib>

#include "common/kernels/cuda/exchange.cuh"
#include "common/kernels/cuda/recurrence.cuh"

namespace reprise::kernels::cuda::resident {

constexpr int kThreads = 256;
constexpr int kPieceUnits = 32;
constexpr int kPieceRowWords = kPieceUnits / 2;

// A narrower layer is padded to kWidth with zero weights.
template <int kWidth>
struct Tiling {
  static constexpr int kUnits = 128 * 128 / kWidth;
  static constexpr int kBlocks = kWidth / kUnits;
  static constexpr int kRows = 2 * kThreads / kUnits;
  static constexpr int kPieceWords = kRows * kPieceRowWords;

  __device__ static int FirstUnit() { return blockIdx.x % kBlocks * kUnits; }
  // The calling thread's sequence and the first of its two units, within the block.
  __device__ static int Row() { return threadIdx.x / kPieceRowWords % kRows; }
  __device__ static int Unit() { return threadIdx.x / kPieceWords * kPieceUnits + threadIdx.x % kPieceRowWords * 2; }
};

// The same within the scan. A thread in the padding reads another's inputs, which needs no branch, and writes nothing.
template <int kWidth>
struct Pair {
  __device__ explicit Pair(const Scan& scan) {
    using Tile = Tiling<kWidth>;
    row = int64_t{blockIdx.x / Tile::kBlocks} * Tile::kRows + Tile::Row();
    unit = Tile::FirstUnit() + Tile::Unit();
    real = row < scan.batch && unit < scan.width;
    row = min(row, scan.batch - 1);
    unit = min(unit, static_cast<int>(scan.width) - 2);
  }

  int64_t row;
  int unit;
  bool real;
};

// The word that holds a pair's values.
__device__ inline uint32_t& Word(Bf16* pair) { return *reinterpret_cast<uint32_t*>(pair); }

// A warp's part of the weights: kTiles by kChunks operands of MultiplyAdd.
template <int kTiles, int kChunks>
struct WarpWeights {
  // Multiplies by sequences `first_row` to `first_row` + 7 of kChunks pieces, which lie `stride` words apart.
  template <int kRows>
  __device__ void Multiply(const uint32_t* pieces, int stride, int first_row, float (&sums)[kTiles][4]) const {
    const uint32_t* row = pieces + (first_row + Quad()) % kRows * kPieceRowWords;
#pragma unroll
    for (int chunk = 0; chunk < kChunks; ++chunk) {
      const Vector values = reinterpret_cast<const Vector*>(row + chunk * stride)[QuadLane()];
#pragma unroll
      for (int tile = 0; tile < kTiles; ++tile) MultiplyAdd(upper[tile][chunk], lower[tile][chunk], values, sums[tile]);
    }
  }

  Vector upper[kTiles][kChunks];
  Vector lower[kTiles][kChunks];
};

template <typename Block, typename... Arguments>
__global__ void __launch_bounds__(kThreads, 1) RunBlock(Arguments... arguments) {
  extern __shared__ __align__(128) std::byte shared[];
  reinterpret_cast<Block*>(shared)->Run(arguments...);
}

// Whether this GPU has clusters, and REPRISE_CUDA_NO_CLUSTERS does not ask for what one without them does.
inline bool UseClusters() {
  int device = 0, supported = 0;
  Check(cudaGetDevice(&device));
  Check(cudaDeviceGetAttribute(&supported, cudaDevAttrClusterLaunch, device));
  return supported != 0 && std::getenv("REPRISE_CUDA_NO_CLUSTERS") == nullptr;
}

// A Block is the shared memory of a block, whose threads call its Run.
template <typename Block, typename... Arguments>
bool TryLaunchBlocks(int64_t batch, Arguments... arguments) {
  using Tile = typename Block::Tile;
  const auto kernel = RunBlock<Block, Arguments...>;
  cudaLaunchAttribute cluster{.id = cudaLaunchAttributeClusterDimension};
  cluster.val.clusterDim = {Tile::kBlocks, 1, 1};
  const cudaLaunchConfig_t config{.gridDim = dim3(DivideUp(batch, Tile::kRows) * Tile::kBlocks),
                                  .blockDim = dim3(kThreads),
                                  .dynamicSmemBytes = sizeof(Block),
                                  .stream = CurrentStream(),
                                  .attrs = &cluster,
                                  .numAttrs = Tile::kBlocks > 1};
  if constexpr (Tile::kBlocks > 1) {
    // Not every GPU with clusters, nor every partition of one, has room for these.
    static const bool fits = [&] {
      if (!UseClusters()) return false;
      Check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(Block)));
      Check(cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
      int largest = 0;
      Check(cudaOccupancyMaxPotentialClusterSize(&largest, kernel, &config));
      return largest >= Tile::kBlocks;
    }();
    if (!fits) return false;
  }
  Check(cudaLaunchKernelEx(&config, kernel, arguments...));
  return true;
}

// Runs the Block that suits the scan, if any does, with the scan, its recurrent weights, and `more`.
template <template <Cell, int> typename Block, typename... More>
bool TryLaunch(const Scan& scan, More... more) {
  if (!HasVectorRows(scan.recurrent->weight) || !HasVectorRows(scan.y)) return false;
  return WithCell(scan.cell, [&](auto cell) {
    constexpr Cell kCell = decltype(cell)::value;
    const Recurrence<Bf16> recurrence(scan);
    const auto* weight = static_cast<const Bf16*>(scan.recurrent->weight.data);
    if (scan.width <= 128) return TryLaunchBlocks<Block<kCell, 128>>(scan.batch, recurrence, weight, more...);
    // Every cluster reads all of the weights, which one step does not repay.
    if (scan.steps == 1) return false;
    if (scan.width <= 256) return TryLaunchBlocks<Block<kCell, 256>>(scan.batch, recurrence, weight, more...);
    return scan.width <= 512 && TryLaunchBlocks<Block<kCell, 512>>(scan.batch, recurrence, weight, more...);
  });
}

}  // namespace reprise::kernels::cuda::resident

#endif  // COMMON_KERNELS_CUDA_RESIDENT_CUH_
