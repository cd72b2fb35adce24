// Launching, 16-byte vectors of bf16, and the tensor cores' product.
#ifndef COMMON_KERNELS_CUDA_PRIMITIVES_CUH_
#define COMMON_KERNELS_CUDA_PRIMITIVES_CUH_

#include <cuda_bf16.h>

#include <cstdint>

#include "common/kernels/backend.h"
#include "common/kernels/cuda/device.h"

namespace reprise::kernels::cuda {

using Bf16 = __nv_bfloat16;

constexpr int kWarpSize = 32;

template <typename... Parameters, typename... Arguments>
void Launch(void (*kernel)(Parameters...), dim3 blocks, dim3 threads, Arguments... arguments) {
  kernel<<<blocks, threads, 0, CurrentStream()>>>(arguments...);
  Check(cudaGetLastError());
}

// Launches a thread for each of `count` elements, and a few more. ElementIndex tells each its own.
template <typename Kernel, typename... Arguments>
void LaunchElements(Kernel kernel, int64_t count, Arguments... arguments) {
  constexpr int kThreads = 256;
  Launch(kernel, DivideUp(count, kThreads), kThreads, arguments...);
}

__device__ inline int64_t ElementIndex() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }

// Calls `function` with a zero of the type.
template <typename Function>
auto WithType(Type type, Function function) {
  return type == Type::kFloat ? function(float{}) : function(Bf16{});
}

// Two bf16 values are packed in a word, and eight in a vector.
struct alignas(16) Vector {
  static constexpr int kSize = 8;
  uint32_t words[4];
};

__device__ inline uint32_t Pack(float low, float high) {
  const __nv_bfloat162 pair = __floats2bfloat162_rn(low, high);
  return reinterpret_cast<const uint32_t&>(pair);
}

__device__ inline float Unpack(uint32_t word, int half) {
  return __uint_as_float(half == 0 ? word << 16 : word & 0xffff0000);
}

// Whether each row of the matrix is a whole number of aligned vectors.
inline bool HasVectorRows(const Matrix& matrix) {
  return matrix.type == Type::kBfloat16 && matrix.columns % Vector::kSize == 0 &&
         reinterpret_cast<uintptr_t>(matrix.data) % sizeof(Vector) == 0;
}

// From global memory.
__device__ inline Vector LoadVectorOrZero(const Bf16* from, bool inside) {
  const uint4 loaded = inside ? __ldg(reinterpret_cast<const uint4*>(from)) : uint4{};
  return {loaded.x, loaded.y, loaded.z, loaded.w};
}

__device__ inline void StoreVector(const Vector& vector, void* to) {
  *static_cast<uint4*>(to) = make_uint4(vector.words[0], vector.words[1], vector.words[2], vector.words[3]);
}

// The tensor cores see a warp as 8 quads of 4 lanes.
__device__ inline int Quad() { return threadIdx.x % kWarpSize / 4; }
__device__ inline int QuadLane() { return threadIdx.x % 4; }

// sums[16, 8] += a[16, 32] b[8, 32]ᵀ, by a whole warp.
//
// A lane gives elements 8 QuadLane() to 8 QuadLane() + 7 of three rows: a's row Quad() as `upper`, a's row Quad() + 8
// as `lower`, and b's row Quad(). That is not the instruction's own order of the 32, but a sum does not mind, and it
// makes each load a whole vector. sums[2 i + j] is in row Quad() + 8 i and column 2 QuadLane() + j.
__device__ inline void MultiplyAdd(const Vector& upper, const Vector& lower, const Vector& b, float (&sums)[4]) {
#pragma unroll
  for (int word = 0; word < 4; word += 2) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(upper.words[word]), "r"(lower.words[word]), "r"(upper.words[word + 1]), "r"(lower.words[word + 1]),
          "r"(b.words[word]), "r"(b.words[word + 1]));
  }
}

}  // namespace reprise::kernels::cuda

#endif  // COMMON_KERNELS_CUDA_PRIMITIVES_CUH_
