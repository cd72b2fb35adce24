// The custom operations under the model, on raw memory. The CPU and CUDA each implement them once; everything above
// (common/model, learner) is the same code for both.
#ifndef COMMON_KERNELS_BACKEND_H_
#define COMMON_KERNELS_BACKEND_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

namespace reprise::kernels {

enum class Type : uint8_t { kFloat, kBfloat16 };

// A contiguous row-major view. Its data is aligned only to its element size.
struct Matrix {
  void* data = nullptr;
  Type type = Type::kFloat;
  int64_t rows = 0;
  int64_t columns = 0;
};

// The weights of y = x weightᵀ + bias. The weight's type is the compute type: x has it too, and sums are in fp32.
struct Layer {
  // Whatever a backend derives from the weights, such as a packed copy.
  struct Cache {
    virtual ~Cache() = default;
  };

  Matrix weight;                     // [outputs, inputs]
  const float* bias = nullptr;       // [outputs]
  const void* typed_bias = nullptr;  // The same, in the weight's type.
  // Changes whenever the weights do. Recorded work is replayed without it, so a backend that records keeps no copy.
  uint64_t version = 0;
  mutable std::unique_ptr<Cache> cache;
};

// Where a layer's gradient goes. Both are overwritten.
struct LayerGradient {
  float* weight = nullptr;  // [outputs, inputs]
  float* bias = nullptr;    // [outputs]
};

// Equations and gate order are those of torch.nn.LSTM (i, f, g, o) and torch.nn.GRU (r, z, n).
enum class Cell : uint8_t { kLstm, kGru };

constexpr int GateCount(Cell cell) { return cell == Cell::kLstm ? 4 : 3; }
// An LSTM's state is h, then c.
constexpr int64_t StateWidth(Cell cell, int64_t width) { return cell == Cell::kLstm ? 2 * width : width; }

// A recurrent pass over T steps of B sequences, H wide. Time is the outer axis.
struct Scan {
  Cell cell = Cell::kLstm;
  int64_t steps = 0;
  int64_t batch = 0;
  int64_t width = 0;
  // Whether a backward pass follows.
  bool keep = false;
  const Layer* input = nullptr;      // [gates * H, inputs]
  const Layer* recurrent = nullptr;  // [gates * H, H]
  Matrix x;                          // [T * B, inputs]
  const uint8_t* first = nullptr;    // [T, B]: where set, the state is zeroed before that step.
  const float* state = nullptr;      // [B, StateWidth]
  float* final_state = nullptr;      // [B, StateWidth]. May be `state` itself unless `keep`.
  Matrix y;                          // [T * B, H], in the compute type.
  // ScanWorkspaceBytes of them, aligned to 64 and not initialised. Backward passes get all of the above unchanged.
  std::byte* workspace = nullptr;
};

// Pictures are [height, width, inputs], and there is no padding. `size` is at least 2, and `outputs` a multiple of 16.
struct ConvolutionShape {
  int64_t height = 0;
  int64_t width = 0;
  int64_t inputs = 0;
  int64_t outputs = 0;
  int64_t size = 0;
  int64_t stride = 1;

  int64_t output_height() const { return (height - size) / stride + 1; }
  int64_t output_width() const { return (width - size) / stride + 1; }
};

// A convolution and its ReLU, for one Layer whose weight is [outputs, size * size * inputs]. Matrices have a picture in
// each row, are in the compute type and are aligned to 16 bytes. A result belongs to the convolution, and lasts until
// the next call of the same function.
class Convolution {
 public:
  virtual ~Convolution() = default;

  virtual Matrix Forward(const Layer& layer, Matrix x) = 0;
  // `dy` is the gradient before the ReLU. If `to_input`, `x` must be another convolution's result, and the same
  // gradient is returned for that one.
  virtual Matrix Backward(const Layer& layer, Matrix x, Matrix dy, LayerGradient gradient, bool to_input) = 0;
};

struct RowKernel;

// Calls may come from several threads, but not for the same Layer at once. On CUDA each call only queues work on
// LibTorch's current stream, and can be recorded; calls on different streams may run at the same time.
class Backend {
 public:
  virtual ~Backend() = default;

  // Whether bf16 products beat fp32 ones here. Only then may they be asked for.
  virtual bool HasBfloat16() const = 0;

  // y = x weightᵀ + bias, and then max(y, 0) if `relu`. y is fp32 or of the compute type.
  virtual void Linear(const Layer& layer, Matrix x, bool relu, Matrix y) = 0;
  // dx = dy weight, all in the compute type.
  virtual void LinearInputGradient(const Layer& layer, Matrix dy, Matrix dx) = 0;
  // weight = dyᵀ x, and bias = the sum of dy's rows.
  virtual void LinearWeightGradient(Matrix x, Matrix dy, LayerGradient gradient) = 0;

  virtual std::unique_ptr<Convolution> NewConvolution(const ConvolutionShape& shape) = 0;

  // Reads only the shapes, the types and `keep`.
  virtual size_t ScanWorkspaceBytes(const Scan& scan) const = 0;
  virtual void ScanForward(const Scan& scan) = 0;
  // From y's gradient to x's. None flows into `state` or out of `final_state`. May overwrite the workspace.
  virtual void ScanInputGradient(const Scan& scan, Matrix dy, Matrix dx) = 0;
  // Follows ScanInputGradient. It is a call of its own so that it can run beside the rest of the backward pass.
  virtual void ScanWeightGradients(const Scan& scan, LayerGradient input, LayerGradient recurrent) = 0;

  // Runs one of the kernels of portable/row_kernel.h.
  virtual void Run(const RowKernel& kernel) = 0;

  // Returns a function that does `work` each time it is called. CUDA captures it as a graph, without running it. So
  // `work` must have run once already, must not wait for the device, and must read whatever varies from its memory.
  virtual std::function<void()> Record(std::function<void()> work) = 0;
};

// Its threads are OpenMP's, as limited for the calling thread.
Backend& CpuBackend();

}  // namespace reprise::kernels

#endif  // COMMON_KERNELS_BACKEND_H_
