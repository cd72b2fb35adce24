// One unit of an LSTM or a GRU, for one step, in a scan whose compute type is T.
//
// A unit's *carry* is the state that it keeps in fp32 and shares with no other: c in an LSTM, h in a GRU.
#ifndef COMMON_KERNELS_CUDA_CELL_CUH_
#define COMMON_KERNELS_CUDA_CELL_CUH_

#include <type_traits>

#include "common/kernels/backend.h"

namespace reprise::kernels::cuda {

// How many values a unit keeps for the backward pass, besides its carry.
constexpr int kKeptCount = 4;

template <typename T>
__device__ float Tanh(float x) {
  if constexpr (std::is_same_v<T, float>) return tanhf(x);
  // Right to 11 bits, where bf16 has 8.
  asm("tanh.approx.f32 %0, %0;" : "+f"(x));
  return x;
}

template <typename T>
__device__ float Sigmoid(float x) {
  if constexpr (std::is_same_v<T, float>) return 1 / (1 + expf(-x));
  return 0.5F + 0.5F * Tanh<T>(0.5F * x);
}

// A value for each gate from the input layer, and one from the recurrent layer: results, or their gradients.
template <Cell kCell>
struct Gates {
  float input[GateCount(kCell)];
  float recurrent[GateCount(kCell)];
};

struct UnitStep {
  float h;
  float carry;
  float kept[kKeptCount];
};

template <typename T, Cell kCell>
__device__ UnitStep UnitForward(const Gates<kCell>& gates, float carry) {
  const auto sum = [&](int gate) { return gates.input[gate] + gates.recurrent[gate]; };
  if constexpr (kCell == Cell::kLstm) {
    const float i = Sigmoid<T>(sum(0)), f = Sigmoid<T>(sum(1)), g = Tanh<T>(sum(2)), o = Sigmoid<T>(sum(3));
    const float c = f * carry + i * g;
    return {o * Tanh<T>(c), c, {i, f, g, o}};
  } else {
    const float r = Sigmoid<T>(sum(0)), z = Sigmoid<T>(sum(1)), n = Tanh<T>(gates.input[2] + r * gates.recurrent[2]);
    const float h = n + z * (carry - n);
    return {h, h, {r, z, n, gates.recurrent[2]}};
  }
}

// `carry` is the one that went into the step. `carry_gradient` goes from the gradient of the one that came out to its.
template <typename T, Cell kCell>
__device__ Gates<kCell> UnitBackward(const float (&kept)[kKeptCount], float carry, float dh, float& carry_gradient) {
  if constexpr (kCell == Cell::kLstm) {
    const auto [i, f, g, o] = kept;
    const float squashed = Tanh<T>(f * carry + i * g);
    const float dc = carry_gradient + dh * o * (1 - squashed * squashed);
    const float di = dc * g * i * (1 - i), df = dc * carry * f * (1 - f), dg = dc * i * (1 - g * g);
    const float d_o = dh * squashed * o * (1 - o);
    carry_gradient = dc * f;
    return {{di, df, dg, d_o}, {di, df, dg, d_o}};
  } else {
    const auto [r, z, n, recurrent_n] = kept;
    dh += carry_gradient;
    const float dn = dh * (1 - z) * (1 - n * n), dz = dh * (carry - n) * z * (1 - z);
    const float dr = dn * recurrent_n * r * (1 - r);
    carry_gradient = dh * z;
    return {{dr, dz, dn}, {dr, dz, dn * r}};
  }
}

}  // namespace reprise::kernels::cuda

#endif  // COMMON_KERNELS_CUDA_CELL_CUH_
