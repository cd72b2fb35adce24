#include "common/model/device.h"

#include <ATen/Context.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/tensor.h>
#include <c10/core/InferenceMode.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <exception>
#include <new>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/kernels/cuda_loader.h"

namespace reprise {
namespace {

c10::Stream CurrentStream(at::Device device) { return c10::impl::VirtualGuardImpl(device.type()).getStream(device); }

}  // namespace

absl::StatusOr<Device> Device::Open(v1::Device choice, v1::Precision precision, std::string_view key) {
  kernels::Backend* backend = &kernels::CpuBackend();
  at::Device device = at::kCPU;
  if (choice == v1::DEVICE_CUDA || (choice == v1::DEVICE_AUTO && kernels::HasNvidiaGpu())) {
    const absl::StatusOr<kernels::Backend*> cuda = kernels::CudaBackend();
    if (!cuda.ok()) {
      return absl::FailedPreconditionError(
          absl::StrCat("cannot use a GPU: ", cuda.status().message(), ". To do without one, set ", key, "=cpu"));
    }
    backend = *cuda;
    device = at::Device(at::kCUDA, 0);
    at::globalContext().setBenchmarkCuDNN(true);
    at::globalContext().setAllowTF32CuDNN(false);
  }
  if (precision == v1::PRECISION_BF16 && !backend->HasBfloat16()) {
    return absl::FailedPreconditionError("model.precision is bf16, but this processor has no bf16 products: use auto");
  }
  const bool narrow = precision != v1::PRECISION_FP32 && backend->HasBfloat16();
  return Device(backend, device, narrow ? at::kBFloat16 : at::kFloat);
}

at::Tensor Device::Empty(at::IntArrayRef shape, at::ScalarType type) const {
  return at::empty(shape, at::TensorOptions(device_).dtype(type));
}

at::Tensor Device::HostEmpty(at::IntArrayRef shape, at::ScalarType type) const {
  return at::empty(shape, at::TensorOptions(type).pinned_memory(is_cuda()));
}

at::Tensor Device::Integers(at::ArrayRef<int32_t> values) const { return at::tensor(values, at::kInt).to(device_); }

const at::Tensor& Device::Reuse(at::Tensor& buffer, at::IntArrayRef shape, at::ScalarType type) const {
  if (!buffer.defined()) {
    buffer = Empty(shape, type);
  } else if (buffer.sizes() != shape) {
    buffer.resize_(shape);
  }
  return buffer;
}

void Mark::Set() {
  if (!device_.is_cpu()) event_.record(CurrentStream(device_));
}

void Mark::QueueWait() const { event_.block(CurrentStream(device_)); }

Stream::Stream(const Device& device, bool apart)
    : stream_(device.is_cuda() ? c10::impl::VirtualGuardImpl(at::kCUDA).getStreamFromGlobalPool(
                                     device.torch(), /*isHighPriority=*/apart)
                               : CurrentStream(device.torch())),
      mark_(device) {}

void Stream::Run(absl::FunctionRef<void()> work) const {
  const c10::StreamGuard guard(stream_);
  work();
}

void Stream::Fork(absl::FunctionRef<void()> work) {
  mark_.Set();
  Run([&] {
    mark_.QueueWait();
    work();
  });
}

void Stream::Join() {
  Run([&] { mark_.Set(); });
  mark_.QueueWait();
}

kernels::Matrix AsMatrix(const at::Tensor& tensor) {
  TORCH_INTERNAL_ASSERT(tensor.is_contiguous());
  const int64_t rows = tensor.size(0);
  return {.data = tensor.data_ptr(),
          .type = tensor.scalar_type() == at::kFloat ? kernels::Type::kFloat : kernels::Type::kBfloat16,
          .rows = rows,
          .columns = tensor.numel() / rows};
}

absl::Status RunTensorWork(std::string_view sizing_keys, absl::FunctionRef<void()> work) {
  try {
    const c10::InferenceMode no_tracking;
    work();
    return absl::OkStatus();
  } catch (const c10::Error& error) {
    // Only the caching allocator has an exception type for it; the CUDA runtime and the CPU allocator have words.
    const std::string_view message = error.what_without_backtrace();
    if (absl::StrContains(message, "can't allocate memory")) {
      return absl::ResourceExhaustedError(absl::StrCat("out of memory: lower ", sizing_keys));
    }
    if (absl::StrContains(message, "out of memory")) {
      return absl::ResourceExhaustedError(absl::StrCat("out of GPU memory: lower ", sizing_keys));
    }
    return absl::InternalError(message);
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError(absl::StrCat("out of memory: lower ", sizing_keys));
  } catch (const std::exception& error) {
    return absl::InternalError(error.what());
  }
}

}  // namespace reprise
