// Each block needs every unit's h, so after each step the blocks broadcast their own. See resident.cuh.
#include "common/kernels/cuda/resident.cuh"

namespace reprise::kernels::cuda {
namespace resident {
namespace {

template <Cell kCell, int kWidth>
class ForwardBlock {
 public:
  using Tile = Tiling<kWidth>;

  __device__ void Run(const Recurrence<Bf16>& scan, const Bf16* weight, const float* recurrent_bias) {
    const Pair<kWidth> pair(scan);
    const int steps = scan.steps, width = scan.width;
    const Weights weights = LoadWeights(weight, width);
    Inputs next = LoadInputs(scan, pair, 0);
    float bias[2][kGates], h[2], carry[2];
#pragma unroll
    for (int i = 0; i < 2; ++i) {
#pragma unroll
      for (int gate = 0; gate < kGates; ++gate) bias[i][gate] = recurrent_bias[gate * width + pair.unit + i];
      h[i] = scan.state[scan.StateIndex(pair.row, pair.unit + i)];
      carry[i] = scan.state[scan.CarryIndex(pair.row, pair.unit + i)];
    }
    exchange_.Open();

    Entry entry = Enter(0, next.first, h, carry);
    for (int step = 0; step < steps; ++step) {
      const Inputs inputs = next;
      next = LoadInputs(scan, pair, min(step + 1, steps - 1));
      Multiply(weights, exchange_.Receive(step));
      __syncthreads();

      UnitStep results[2];
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        Gates<kCell> gates;
#pragma unroll
        for (int gate = 0; gate < kGates; ++gate) {
          gates.input[gate] = Unpack(inputs.gates[gate], i);
          gates.recurrent[gate] = bias[i][gate];
#pragma unroll
          for (int part = 0; part < kParts; ++part) {
            const float2 sums = Sums(part, Tile::Row(), gate, Tile::Unit());
            gates.recurrent[gate] += i == 0 ? sums.x : sums.y;
          }
        }
        results[i] = UnitForward<Bf16>(gates, entry.carry[i]);
        h[i] = results[i].h;
        carry[i] = results[i].carry;
      }
      // Others wait for the new h, so it leaves before the stores.
      const Entry entered = entry;
      if (step + 1 < steps) entry = Enter(step + 1, next.first, h, carry);
      if (pair.real) Store(scan, (step * scan.batch + pair.row) * width + pair.unit, entered, results);
    }

    exchange_.Close();
    if (!pair.real) return;
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      scan.final_state[scan.StateIndex(pair.row, pair.unit + i)] = h[i];
      scan.final_state[scan.CarryIndex(pair.row, pair.unit + i)] = carry[i];
    }
  }

 private:
  static constexpr int kGates = GateCount(kCell);
  // A warp has every gate of 16 units, for one part of h: 4 pieces. Each lane has two neighbouring units.
  static constexpr int kPartPieces = 4;
  static constexpr int kParts = kWidth / (kPartPieces * kPieceUnits);
  using Weights = WarpWeights<kGates, kPartPieces>;
  __device__ static int WarpPart() { return threadIdx.x / kWarpSize % kParts; }
  __device__ static int LaneUnit() { return threadIdx.x / kWarpSize / kParts * 16 + 2 * Quad(); }

  // Loaded a step ahead.
  struct Inputs {
    uint32_t gates[kGates];
    uint32_t first;
  };

  // The state that goes into a step.
  struct Entry {
    uint32_t h;
    float carry[2];
  };

  __device__ static Weights LoadWeights(const Bf16* weight, int width) {
    const int unit = Tile::FirstUnit() + LaneUnit();
    Weights weights;
#pragma unroll
    for (int gate = 0; gate < kGates; ++gate) {
#pragma unroll
      for (int piece = 0; piece < kPartPieces; ++piece) {
        const int column = (WarpPart() * kPartPieces + piece) * kPieceUnits + Vector::kSize * QuadLane();
        const Bf16* from = weight + (gate * width + unit) * width + column;
        weights.upper[gate][piece] = LoadVectorOrZero(from, unit < width && column < width);
        weights.lower[gate][piece] = LoadVectorOrZero(from + width, unit < width && column < width);
      }
    }
    return weights;
  }

  __device__ static Inputs LoadInputs(const Recurrence<Bf16>& scan, const Pair<kWidth>& pair, int step) {
    const int64_t row = step * scan.batch + pair.row;
    Inputs inputs{.first = scan.first[row]};
#pragma unroll
    for (int gate = 0; gate < kGates; ++gate) {
      inputs.gates[gate] = Word(scan.input_gates + (row * kGates + gate) * scan.width + pair.unit);
    }
    return inputs;
  }

  __device__ static void Store(const Recurrence<Bf16>& scan, int64_t index, const Entry& entry,
                               const UnitStep (&results)[2]) {
    const auto& [low, high] = results;
    Word(static_cast<Bf16*>(scan.y.data) + index) = Pack(low.h, high.h);
    if (!scan.keep) return;
    Word(scan.previous + index) = entry.h;
    reinterpret_cast<float2&>(scan.carries[index]) = {entry.carry[0], entry.carry[1]};
    reinterpret_cast<Vector&>(scan.kept[index * kKeptCount]) = {
        Pack(low.kept[0], low.kept[1]), Pack(low.kept[2], low.kept[3]), Pack(high.kept[0], high.kept[1]),
        Pack(high.kept[2], high.kept[3])};
  }

  __device__ Entry Enter(int step, bool reset, const float (&h)[2], const float (&carry)[2]) {
    const Entry entry = reset ? Entry{} : Entry{Pack(h[0], h[1]), {carry[0], carry[1]}};
    exchange_.To(step, exchange_.Rank())[threadIdx.x] = entry.h;
    exchange_.Send(step);
    return entry;
  }

  __device__ float2& Sums(int part, int row, int gate, int unit) {
    return sums_[part][row][(gate * Tile::kUnits + unit) / 2];
  }

  __device__ void Multiply(const Weights& weights, const uint32_t* h) {
#pragma unroll
    for (int first_row = 0; first_row < Tile::kRows; first_row += 8) {
      float sums[kGates][4] = {};
      weights.template Multiply<Tile::kRows>(h + WarpPart() * kPartPieces * Tile::kPieceWords, Tile::kPieceWords,
                                             first_row, sums);
#pragma unroll
      for (int j = 0; j < 2; ++j) {
        const int row = first_row + 2 * QuadLane() + j;
#pragma unroll
        for (int gate = 0; gate < kGates; ++gate) {
          if (row < Tile::kRows) Sums(WarpPart(), row, gate, LaneUnit()) = {sums[gate][j], sums[gate][2 + j]};
        }
      }
    }
  }

  Exchange<Tile::kBlocks, kThreads, /*kBroadcast=*/true> exchange_;
  // The padding spreads rows over the banks.
  float2 sums_[kParts][Tile::kRows][kGates * Tile::kUnits / 2 + 2];
};

}  // namespace
}  // namespace resident

bool TryResidentForward(const Scan& scan) {
  return resident::TryLaunch<resident::ForwardBlock>(scan, scan.recurrent->bias);
}

}  // namespace reprise::kernels::cuda
