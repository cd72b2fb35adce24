// With convolution.cc, the only file here that sees LibTorch: its streams, its allocator, its graphs and its
// exceptions.
#include "common/kernels/backend.h"

#include <ATen/Context.h>
#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>

#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "common/kernels/cuda/convolution.h"
#include "common/kernels/cuda/device.h"
#include "common/kernels/cuda/entry.h"
#include "common/kernels/cuda/linear.h"
#include "common/kernels/cuda/run_rows.h"
#include "common/kernels/cuda/scan.h"

namespace reprise::kernels::cuda {

cudaStream_t CurrentStream() { return c10::cuda::getCurrentCUDAStream(); }

void Check(cudaError_t error) {
  TORCH_CHECK_WITH(OutOfMemoryError, error != cudaErrorMemoryAllocation, "CUDA out of memory");
  C10_CUDA_CHECK(error);
}

void Fail(const char* what, const char* why) { TORCH_CHECK(false, what, ": ", why); }

Scratch NewScratch(size_t bytes) {
  return {c10::cuda::CUDACachingAllocator::raw_alloc(bytes), c10::cuda::CUDACachingAllocator::raw_delete};
}

namespace {

class CudaBackend final : public Backend {
 public:
  bool HasBfloat16() const override { return true; }

  void Linear(const Layer& layer, Matrix x, bool relu, Matrix y) override { cuda::Linear(layer, x, relu, y); }
  void LinearInputGradient(const Layer& layer, Matrix dy, Matrix dx) override {
    cuda::LinearInputGradient(layer, dy, dx);
  }
  void LinearWeightGradient(Matrix x, Matrix dy, LayerGradient gradient) override {
    cuda::LinearWeightGradient(x, dy, gradient);
  }

  std::unique_ptr<Convolution> NewConvolution(const ConvolutionShape& shape) override {
    return cuda::NewConvolution(shape, *this);
  }

  size_t ScanWorkspaceBytes(const Scan& scan) const override { return cuda::ScanWorkspaceBytes(scan); }
  void ScanForward(const Scan& scan) override { cuda::ScanForward(scan); }
  void ScanInputGradient(const Scan& scan, Matrix dy, Matrix dx) override { cuda::ScanInputGradient(scan, dy, dx); }
  void ScanWeightGradients(const Scan& scan, LayerGradient input, LayerGradient recurrent) override {
    cuda::ScanWeightGradients(scan, input, recurrent);
  }

  void Run(const RowKernel& kernel) override {
    RunRows(kernel, CurrentStream());
    Check(cudaGetLastError());
  }

  std::function<void()> Record(std::function<void()> work) override {
    // The default stream cannot be captured.
    const c10::cuda::CUDAStream current = c10::cuda::getCurrentCUDAStream();
    const c10::cuda::CUDAStreamGuard guard(current == c10::cuda::getDefaultCUDAStream() ? c10::cuda::getStreamFromPool()
                                                                                        : current);
    auto graph = std::make_shared<at::cuda::CUDAGraph>();
    // Other threads go on allocating meanwhile.
    graph->capture_begin(/*pool=*/{0, 0}, cudaStreamCaptureModeThreadLocal);
    try {
      work();
    } catch (...) {
      Abandon(*graph);
      throw;
    }
    graph->capture_end();
    // `work` may own memory that the graph uses.
    return [graph, work = std::move(work)] { graph->replay(); };
  }

 private:
  // Ends a capture that failed. That can fail in turn, but the first error is the one to report.
  static void Abandon(at::cuda::CUDAGraph& graph) {
    try {
      graph.capture_end();
    } catch (const c10::Error&) {
      C10_CUDA_CLEAR_ERROR();
    }
  }
};

std::string VersionName(int version) { return c10::str(version / 1000, ".", version % 1000 / 10); }

// Empty if the GPU can be used.
std::string FindProblem() {
  int driver = 0;
  // Check cannot be used yet: it needs a working driver itself.
  if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0) {
    return "the NVIDIA driver's library, libcuda.so.1, cannot be loaded";
  }
  if (driver / 1000 < CUDART_VERSION / 1000) {
    return c10::str("the NVIDIA driver is too old: it supports CUDA ", VersionName(driver), ", and this build needs ",
                    VersionName(CUDART_VERSION));
  }
  cudaDeviceProp gpu;
  if (const cudaError_t error = cudaGetDeviceProperties(&gpu, 0); error != cudaSuccess) {
    return c10::str("CUDA cannot start: ", cudaGetErrorString(error));
  }
  if (gpu.major < 8) {
    return c10::str("the ", gpu.name, " is sm_", gpu.major, gpu.minor, ", and Reprise needs sm_80 or newer");
  }
  // LibTorch looks for its CUDA side once, and remembers not finding it.
  if (!at::hasCUDA()) return "LibTorch was used before its CUDA side was loaded";
  at::globalContext().lazyInitDevice(at::kCUDA);
  // Makes the context, which fails on a GPU that is full or reserved.
  if (const cudaError_t error = cudaSetDevice(0); error != cudaSuccess) {
    return c10::str("the ", gpu.name, " cannot be opened: ", cudaGetErrorString(error));
  }
  return "";
}

}  // namespace
}  // namespace reprise::kernels::cuda

reprise::kernels::Backend* RepriseOpenCuda(std::string& problem) {
  static reprise::kernels::cuda::CudaBackend backend;
  try {
    problem = reprise::kernels::cuda::FindProblem();
  } catch (const c10::Error& error) {
    problem = error.what_without_backtrace();
  }
  return problem.empty() ? &backend : nullptr;
}
