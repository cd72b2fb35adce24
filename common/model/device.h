#ifndef COMMON_MODEL_DEVICE_H_
#define COMMON_MODEL_DEVICE_H_

#include <ATen/core/Tensor.h>
#include <c10/core/Event.h>
#include <c10/core/Stream.h>

#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/kernels/backend.h"
#include "reprise/v1/config.pb.h"

namespace reprise {

// Where a model runs, and in which precision.
class Device {
 public:
  // `key` is the setting that `choice` came from, for messages.
  static absl::StatusOr<Device> Open(v1::Device choice, v1::Precision precision, std::string_view key);

  kernels::Backend& backend() const { return *backend_; }
  at::Device torch() const { return device_; }
  bool is_cuda() const { return device_.is_cuda(); }
  // The type of activations, and of the weights that multiply them.
  at::ScalarType compute_type() const { return compute_type_; }

  at::Tensor Empty(at::IntArrayRef shape, at::ScalarType type) const;
  // Host memory that this device can copy to and from without waiting.
  at::Tensor HostEmpty(at::IntArrayRef shape, at::ScalarType type) const;
  // A copy on the device.
  at::Tensor Integers(at::ArrayRef<int32_t> values) const;
  // Gives `buffer` this shape, with undefined contents. It keeps its memory if that is enough.
  const at::Tensor& Reuse(at::Tensor& buffer, at::IntArrayRef shape, at::ScalarType type) const;

 private:
  Device(kernels::Backend* backend, at::Device device, at::ScalarType compute_type)
      : backend_(backend), device_(device), compute_type_(compute_type) {}

  kernels::Backend* backend_;
  at::Device device_;
  at::ScalarType compute_type_;
};

// The moment at which the work queued so far on a stream is done. On the CPU, work is done at once.
class Mark {
 public:
  explicit Mark(const Device& device) : device_(device.torch()), event_(device_.type()) {}

  // Both are about the current stream.
  void Set();
  void QueueWait() const;

  bool Reached() const { return event_.query(); }
  void Wait() const { event_.synchronize(); }

 private:
  at::Device device_;
  c10::Event event_;
};

// A queue of work that runs beside other queues. On the CPU, work is done at once.
class Stream {
 public:
  // Streams come from a pool, so two may be the same. Those that are `apart` are never the same as one that is not,
  // which is what recorded work must use.
  explicit Stream(const Device& device, bool apart = false);

  // Queues `work` here.
  void Run(absl::FunctionRef<void()> work) const;
  // The same, after all that is on the current stream.
  void Fork(absl::FunctionRef<void()> work);
  // Makes the current stream wait for this one.
  void Join();

 private:
  c10::Stream stream_;
  Mark mark_;
};

// A contiguous fp32 or bf16 tensor, as its first axis by all the others.
kernels::Matrix AsMatrix(const at::Tensor& tensor);

// Runs `work` with no gradient tracking, and turns LibTorch's exceptions into a status. Running out of memory names
// the `sizing_keys`.
absl::Status RunTensorWork(std::string_view sizing_keys, absl::FunctionRef<void()> work);

}  // namespace reprise

#endif  // COMMON_MODEL_DEVICE_H_
