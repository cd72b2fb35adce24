// What the kernels need of LibTorch, without its headers. backend.cc provides it.
#ifndef COMMON_KERNELS_CUDA_DEVICE_H_
#define COMMON_KERNELS_CUDA_DEVICE_H_

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <memory>

namespace reprise::kernels::cuda {

cudaStream_t CurrentStream();

// Throws c10's exception for an error.
void Check(cudaError_t error);
[[noreturn]] void Fail(const char* what, const char* why);

// Device memory for the work that is queued on the current stream while it lives.
using Scratch = std::unique_ptr<void, void (*)(void*)>;
Scratch NewScratch(size_t bytes);

constexpr int64_t DivideUp(int64_t dividend, int64_t divisor) { return (dividend + divisor - 1) / divisor; }

}  // namespace reprise::kernels::cuda

#endif  // COMMON_KERNELS_CUDA_DEVICE_H_
