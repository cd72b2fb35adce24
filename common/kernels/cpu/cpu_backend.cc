#include "absl/base/no_destructor.h"
#include "common/kernels/backend.h"
#include "common/kernels/cpu/convolution.h"
#include "common/kernels/cpu/flush_denormals.h"
#include "common/kernels/cpu/onednn.h"
#include "common/kernels/cpu/product.h"
#include "common/kernels/cpu/run_rows.h"
#include "common/kernels/cpu/scan.h"
#include "common/kernels/cpu/stack_frames.h"
#include "common/kernels/portable/row_kernel.h"

namespace reprise::kernels {
namespace {

class Cpu final : public Backend {
 public:
  bool HasBfloat16() const override { return cpu::MayUse(dnnl::cpu_isa::avx512_core_bf16); }

  void Linear(const Layer& layer, Matrix x, bool relu, Matrix y) override {
    const cpu::FlushDenormals flush;
    cpu::Prefetcher none;
    cpu::Project(layer, x, relu, y, none);
  }

  void LinearInputGradient(const Layer& layer, Matrix dy, Matrix dx) override {
    const cpu::FlushDenormals flush;
    cpu::Prefetcher none;
    cpu::ProjectBack(layer, dy, dx, none);
  }

  void LinearWeightGradient(Matrix x, Matrix dy, LayerGradient gradient) override {
    const cpu::FlushDenormals flush;
    cpu::WeightGradient(x, dy, gradient);
  }

  std::unique_ptr<Convolution> NewConvolution(const ConvolutionShape& shape) override {
    return cpu::NewConvolution(shape);
  }

  size_t ScanWorkspaceBytes(const Scan& scan) const override { return cpu::ScanWorkspaceBytes(scan); }

  void ScanForward(const Scan& scan) override {
    const cpu::FlushDenormals flush;
    cpu::ScanForward(scan);
  }

  void ScanInputGradient(const Scan& scan, Matrix dy, Matrix dx) override {
    const cpu::FlushDenormals flush;
    cpu::ScanInputGradient(scan, dy, dx);
  }

  void ScanWeightGradients(const Scan& scan, LayerGradient input, LayerGradient recurrent) override {
    const cpu::FlushDenormals flush;
    cpu::ScanWeightGradients(scan, input, recurrent);
  }

  void Run(const RowKernel& kernel) override {
    if (const auto* stack = std::get_if<StackFrames>(&kernel.kernel)) return cpu::StackByLines(*stack);
    cpu::RunRows(kernel);
  }

  std::function<void()> Record(std::function<void()> work) override { return work; }
};

}  // namespace

Backend& CpuBackend() {
  static absl::NoDestructor<Cpu> backend;
  return *backend;
}

}  // namespace reprise::kernels
