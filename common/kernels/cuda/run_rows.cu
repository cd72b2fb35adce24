#include <variant>

#include "common/kernels/cuda/run_rows.h"
#include "common/kernels/portable/row_kernel.h"

namespace reprise::kernels::cuda {
namespace {

constexpr int kWarpsPerBlock = 4;

struct Warp {
  static constexpr int kCount = 32;
  int index;

  __device__ static float Sum(float x) {
    for (int distance = kCount / 2; distance > 0; distance /= 2) x += __shfl_xor_sync(~0U, x, distance);
    return x;
  }
  __device__ static float Max(float x) {
    for (int distance = kCount / 2; distance > 0; distance /= 2) x = fmaxf(x, __shfl_xor_sync(~0U, x, distance));
    return x;
  }
};

template <typename Kernel>
__global__ void RunAll(const __grid_constant__ Kernel kernel, int64_t rows) {
  const int64_t row = int64_t{blockIdx.x} * kWarpsPerBlock + threadIdx.y;
  if (row < rows) kernel(row, Warp{static_cast<int>(threadIdx.x)});
}

}  // namespace

void RunRows(const RowKernel& kernel, cudaStream_t stream) {
  std::visit(
      [&](const auto& one) {
        const int64_t rows = one.rows();
        const auto blocks = static_cast<unsigned>((rows + kWarpsPerBlock - 1) / kWarpsPerBlock);
        if (rows > 0) RunAll<<<blocks, dim3(Warp::kCount, kWarpsPerBlock), 0, stream>>>(one, rows);
      },
      kernel.kernel);
}

}  // namespace reprise::kernels::cuda
