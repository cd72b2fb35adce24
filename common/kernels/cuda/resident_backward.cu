// A block has the same weights as in the forward pass. From its own gates' gradients it makes a part of every unit's
// h gradient, and sends that to the unit's block: a quarter of the traffic of sending the gates. See resident.cuh.
#include "common/kernels/cuda/resident.cuh"

namespace reprise::kernels::cuda {
namespace resident {
namespace {

template <Cell kCell, int kWidth>
class BackwardBlock {
 public:
  using Tile = Tiling<kWidth>;

  __device__ void Run(const Recurrence<Bf16>& scan, const Bf16* weight, Bf16* dy) {
    const Pair<kWidth> pair(scan);
    const int steps = scan.steps;
    const Weights weights = LoadWeights(weight, scan.width);
    Inputs next = LoadInputs(scan, dy, pair, steps - 1);
    float dh[2] = {}, carry_gradient[2] = {};
    exchange_.Open();

    for (int round = 0; round < steps; ++round) {
      const int step = steps - 1 - round;
      const Inputs inputs = next;
      Gates<kCell> gradients[2];
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        float kept[kKeptCount];
#pragma unroll
        for (int k = 0; k < kKeptCount; ++k) kept[k] = Unpack(inputs.kept.words[2 * i + k / 2], k % 2);
        gradients[i] = UnitBackward<Bf16, kCell>(kept, i == 0 ? inputs.carry.x : inputs.carry.y,
                                                 dh[i] + Unpack(inputs.dy, i), carry_gradient[i]);
        if (inputs.first) carry_gradient[i] = 0;
      }
#pragma unroll
      for (int gate = 0; gate < kGates; ++gate) {
        gates_[gate][threadIdx.x] = inputs.first ? 0 : Pack(gradients[0].recurrent[gate], gradients[1].recurrent[gate]);
      }
      __syncthreads();

      next = LoadInputs(scan, dy, pair, max(step - 1, 0));
      Multiply(weights, round);
      exchange_.Send(round);
      if (pair.real) Store(scan, pair, step, gradients);
      const uint32_t* parts = exchange_.Receive(round) + Swizzle(threadIdx.x, Tile::Row());
      dh[0] = dh[1] = 0;
#pragma unroll
      for (int part = 0; part < Tile::kBlocks * kPieces; ++part) {
        dh[0] += Unpack(parts[part * kThreads], 0);
        dh[1] += Unpack(parts[part * kThreads], 1);
      }
    }
    exchange_.Close();
  }

 private:
  static constexpr int kGates = GateCount(kCell);
  static constexpr int kPieces = Tile::kUnits / kPieceUnits;
  // A warp goes from every gate of one piece to 64 units of h. Each lane has 8 neighbouring units, two to a tile.
  static constexpr int kTiles = 4;
  using Weights = WarpWeights<kTiles, kGates>;
  __device__ static int WarpPiece() { return threadIdx.x / kWarpSize % kPieces; }
  __device__ static int LaneUnit() { return threadIdx.x / kWarpSize / kPieces * 64 + Vector::kSize * Quad(); }

  // Spreads the vectors that neighbouring lanes write, two rows apart, over the banks.
  __device__ static int Swizzle(int word, int row) { return word ^ (row & 6) << 2; }

  // Loaded a step ahead.
  struct Inputs {
    Vector kept;
    float2 carry;
    uint32_t dy;
    uint32_t first;
  };

  __device__ static Weights LoadWeights(const Bf16* weight, int width) {
    constexpr uint32_t kLowHalves = 0x5410, kHighHalves = 0x7632;
    const int unit = Tile::FirstUnit() + WarpPiece() * kPieceUnits + Vector::kSize * QuadLane();
    const bool inside = unit < width && LaneUnit() < width;
    Weights weights;
    // Each lane transposes a square of 8 by 8 for each gate.
#pragma unroll
    for (int gate = 0; gate < kGates; ++gate) {
#pragma unroll
      for (int word = 0; word < 4; ++word) {
        const Bf16* from = weight + (gate * width + unit + 2 * word) * width + LaneUnit();
        const Vector even = LoadVectorOrZero(from, inside), odd = LoadVectorOrZero(from + width, inside);
#pragma unroll
        for (int tile = 0; tile < kTiles; ++tile) {
          weights.upper[tile][gate].words[word] = __byte_perm(even.words[tile], odd.words[tile], kLowHalves);
          weights.lower[tile][gate].words[word] = __byte_perm(even.words[tile], odd.words[tile], kHighHalves);
        }
      }
    }
    return weights;
  }

  __device__ static Inputs LoadInputs(const Recurrence<Bf16>& scan, Bf16* dy, const Pair<kWidth>& pair, int step) {
    const int64_t row = step * scan.batch + pair.row, index = row * scan.width + pair.unit;
    return {reinterpret_cast<const Vector&>(scan.kept[index * kKeptCount]),
            reinterpret_cast<const float2&>(scan.carries[index]), Word(dy + index), scan.first[row]};
  }

  __device__ static void Store(const Recurrence<Bf16>& scan, const Pair<kWidth>& pair, int step,
                               const Gates<kCell> (&gradients)[2]) {
    const auto& [low, high] = gradients;
#pragma unroll
    for (int gate = 0; gate < kGates; ++gate) {
      const int64_t index = ((step * scan.batch + pair.row) * kGates + gate) * scan.width + pair.unit;
      Word(scan.input_gates + index) = Pack(low.input[gate], high.input[gate]);
      if constexpr (kCell == Cell::kGru) {
        Word(scan.recurrent_gradient + index) = Pack(low.recurrent[gate], high.recurrent[gate]);
      }
    }
  }

  __device__ void Multiply(const Weights& weights, int round) {
    const int unit = LaneUnit() % Tile::kUnits;
    uint32_t* piece = exchange_.To(round, LaneUnit() / Tile::kUnits) + WarpPiece() * kThreads +
                      unit / kPieceUnits * Tile::kPieceWords;
#pragma unroll
    for (int first_row = 0; first_row < Tile::kRows; first_row += 8) {
      float sums[kTiles][4] = {};
      weights.template Multiply<Tile::kRows>(&gates_[0][WarpPiece() * Tile::kPieceWords], kThreads, first_row, sums);
#pragma unroll
      for (int j = 0; j < 2; ++j) {
        const int row = first_row + 2 * QuadLane() + j;
        Vector part;
#pragma unroll
        for (int tile = 0; tile < kTiles; ++tile) part.words[tile] = Pack(sums[tile][j], sums[tile][2 + j]);
        const int word = Swizzle(row * kPieceRowWords + unit % kPieceUnits / 2, row);
        if (row < Tile::kRows) StoreVector(part, piece + word);
      }
    }
  }

  // A message has a part from each of the sender's pieces, and a part has a word for each of the receiver's threads.
  Exchange<Tile::kBlocks, kPieces * kThreads, /*kBroadcast=*/false> exchange_;
  alignas(128) uint32_t gates_[kGates][kThreads];
};

}  // namespace
}  // namespace resident

bool TryResidentBackward(const Scan& scan, Matrix dy) {
  return HasVectorRows(dy) && resident::TryLaunch<resident::BackwardBlock>(scan, static_cast<Bf16*>(dy.data));
}

}  // namespace reprise::kernels::cuda
