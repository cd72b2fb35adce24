// Portable kernels are written once and compiled for the CPU and for CUDA.
//
// A kernel is a struct of arguments with `rows()` and `operator()(row, lanes)`. Rows are independent, and each is
// shared by the lanes of one team: a warp on CUDA, and on the CPU one lane whose loops the compiler vectorises. A
// team has `index`, `kCount`, and `Sum` and `Max` over its lanes, which all of them must call.
#ifndef COMMON_KERNELS_PORTABLE_LANES_H_
#define COMMON_KERNELS_PORTABLE_LANES_H_

#include <algorithm>
#include <bit>
#include <cstdint>

#include "common/kernels/backend.h"

#ifdef __CUDACC__
#define REPRISE_PORTABLE __host__ __device__ __forceinline__
#define REPRISE_INDEPENDENT_LOOP _Pragma("unroll 4")
#define REPRISE_SUMMING_LOOP _Pragma("unroll 8")
#else
#define REPRISE_PORTABLE inline __attribute__((always_inline))
#define REPRISE_INDEPENDENT_LOOP _Pragma("omp simd")
// The loop adds to a variable named `sum`.
#define REPRISE_SUMMING_LOOP _Pragma("omp simd reduction(+ : sum)")
#endif

namespace reprise::kernels {

enum class Bfloat16 : uint16_t {};

REPRISE_PORTABLE float Widen(float x) { return x; }
REPRISE_PORTABLE float Widen(Bfloat16 x) { return std::bit_cast<float>(static_cast<uint32_t>(x) << 16); }

REPRISE_PORTABLE void Store(float x, float* out) { *out = x; }
// Rounds to the nearest, ties to even.
REPRISE_PORTABLE void Store(float x, Bfloat16* out) {
  const auto bits = std::bit_cast<uint32_t>(x);
  *out = static_cast<Bfloat16>(x == x ? (bits + 0x7fff + ((bits >> 16) & 1)) >> 16 : 0x7fc0);
}

// Calls `function` with a typed pointer to the matrix's data.
template <typename Function>
REPRISE_PORTABLE void WithData(const Matrix& matrix, Function function) {
  if (matrix.type == Type::kFloat) {
    function(static_cast<float*>(matrix.data));
  } else {
    function(static_cast<Bfloat16*>(matrix.data));
  }
}

// A flat array cut into rows of kSize.
template <int kSize>
struct Chunks {
  REPRISE_PORTABLE static int64_t Count(int64_t elements) { return (elements + kSize - 1) / kSize; }
  REPRISE_PORTABLE static int64_t Begin(int64_t row) { return row * kSize; }
  REPRISE_PORTABLE static int Size(int64_t row, int64_t elements) {
    return static_cast<int>(std::min<int64_t>(kSize, elements - Begin(row)));
  }
};

}  // namespace reprise::kernels

#endif  // COMMON_KERNELS_PORTABLE_LANES_H_
