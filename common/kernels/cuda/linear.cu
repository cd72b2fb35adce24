// Layers go through cuBLASLt, except those with a few outputs, such as value heads, where its tiles are mostly empty.
#include "common/kernels/cuda/linear.h"
#include "common/kernels/cuda/matmul.h"
#include "common/kernels/cuda/primitives.cuh"

namespace reprise::kernels::cuda {
namespace {

constexpr int kMostNarrowOutputs = 32;
constexpr int kMostNarrowInputs = 1024;

bool IsNarrow(const Matrix& weight) {
  return HasVectorRows(weight) && weight.rows <= kMostNarrowOutputs && weight.columns <= kMostNarrowInputs;
}

// A block is one warp, for 16 rows and 8 outputs.
template <typename Result>
__global__ void NarrowForward(const Bf16* x, const Bf16* weight, const float* bias, bool relu, Result* y, int64_t rows,
                              int inputs, int outputs) {
  constexpr int kChunksInFlight = 4;
  const int64_t row = int64_t{blockIdx.x} * 16 + Quad();
  const int weight_row = blockIdx.y * 8 + Quad();
  float sums[4];
#pragma unroll
  for (int i = 0; i < 4; ++i) sums[i] = bias[min(blockIdx.y * 8 + 2 * QuadLane() + i % 2, outputs - 1)];

  for (int begin = 0; begin < inputs; begin += 32 * kChunksInFlight) {
    Vector upper[kChunksInFlight], lower[kChunksInFlight], weights[kChunksInFlight];
#pragma unroll
    for (int chunk = 0; chunk < kChunksInFlight; ++chunk) {
      const int input = begin + 32 * chunk + Vector::kSize * QuadLane();
      upper[chunk] = LoadVectorOrZero(x + row * inputs + input, input < inputs && row < rows);
      lower[chunk] = LoadVectorOrZero(x + (row + 8) * inputs + input, input < inputs && row + 8 < rows);
      weights[chunk] = LoadVectorOrZero(weight + weight_row * inputs + input, input < inputs && weight_row < outputs);
    }
#pragma unroll
    for (int chunk = 0; chunk < kChunksInFlight; ++chunk) MultiplyAdd(upper[chunk], lower[chunk], weights[chunk], sums);
  }

#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const int64_t y_row = row + i / 2 * 8;
    const int output = blockIdx.y * 8 + 2 * QuadLane() + i % 2;
    if (y_row < rows && output < outputs) y[y_row * outputs + output] = relu && sums[i] < 0 ? 0 : sums[i];
  }
}

// A thread for each vector of dx, whose rows are `vectors` long.
__global__ void NarrowInputGradient(const Bf16* dy, const Vector* weight, Vector* dx, int64_t rows, int vectors,
                                    int outputs) {
  const int64_t index = ElementIndex(), row = index / vectors;
  if (row >= rows) return;
  float sums[Vector::kSize] = {};
#pragma unroll 4
  for (int output = 0; output < outputs; ++output) {
    const float factor = dy[row * outputs + output];
    const Vector weights = weight[output * vectors + index % vectors];
#pragma unroll
    for (int i = 0; i < Vector::kSize; ++i) sums[i] += factor * Unpack(weights.words[i / 2], i % 2);
  }
  dx[index] = {Pack(sums[0], sums[1]), Pack(sums[2], sums[3]), Pack(sums[4], sums[5]), Pack(sums[6], sums[7])};
}

}  // namespace

void Linear(const Layer& layer, Matrix x, bool relu, Matrix y) {
  if (IsNarrow(layer.weight) && HasVectorRows(x)) {
    return WithType(y.type, [&]<typename Result>(Result) {
      Launch(NarrowForward<Result>, dim3(DivideUp(y.rows, 16), DivideUp(y.columns, 8)), kWarpSize,
             static_cast<const Bf16*>(x.data), static_cast<const Bf16*>(layer.weight.data), layer.bias, relu,
             static_cast<Result*>(y.data), y.rows, x.columns, y.columns);
    });
  }
  Matmul({.left = x,
          .right = layer.weight,
          .transpose_right = true,
          .bias = y.type == Type::kFloat ? layer.bias : layer.typed_bias,
          .relu = relu,
          .result = y});
}

void LinearInputGradient(const Layer& layer, Matrix dy, Matrix dx) {
  if (IsNarrow(layer.weight) && HasVectorRows(dx)) {
    const int64_t vectors = dx.columns / Vector::kSize;
    return LaunchElements(NarrowInputGradient, dx.rows * vectors, static_cast<const Bf16*>(dy.data),
                          static_cast<const Vector*>(layer.weight.data), static_cast<Vector*>(dx.data), dx.rows,
                          vectors, dy.columns);
  }
  Matmul({.left = dy, .right = layer.weight, .result = dx});
}

}  // namespace reprise::kernels::cuda
