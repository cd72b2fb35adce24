#include "common/kernels/cpu/convolution.h"

#include <omp.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <span>
#include <vector>

#include "common/kernels/cpu/flush_denormals.h"
#include "common/kernels/cpu/indirect_product.h"
#include "common/kernels/cpu/matrix.h"
#include "common/kernels/cpu/small_product.h"

namespace reprise::kernels::cpu {
namespace {

// A block's pictures have about this many patches, and stay in the L2 cache.
constexpr int64_t kBlockPatches = 192;
// The weights' gradient is summed over this many lanes at a time, which stay in the L1 cache.
constexpr size_t kGradientLanes = 100;

using Offsets = std::vector<int64_t>;

// Each of `outer` plus each of `count` steps.
Offsets Nest(const Offsets& outer, int64_t count, int64_t step) {
  Offsets offsets;
  offsets.reserve(outer.size() * count);
  for (const int64_t start : outer) {
    for (int64_t i = 0; i < count; ++i) offsets.push_back(start + i * step);
  }
  return offsets;
}

int64_t ValuesPerLane(Type type) { return type == Type::kFloat ? 1 : 2; }

// Memory that only grows. It starts out zero.
class Buffer {
 public:
  Matrix As(Type type, int64_t rows, int64_t columns) {
    Matrix matrix{nullptr, type, rows, columns};
    const size_t size = (rows * RowBytes(matrix) + sizeof(CacheLine) - 1) / sizeof(CacheLine);
    if (size > lines_.size()) lines_.assign(size, {});
    matrix.data = lines_.data();
    return matrix;
  }
  void Reserve(int64_t floats) { As(Type::kFloat, 1, floats); }
  float* floats() { return reinterpret_cast<float*>(lines_.data()); }

 private:
  struct alignas(64) CacheLine {
    std::array<float, 16> values;
  };
  std::vector<CacheLine> lines_;
};

// The weights as the right side of a product. The sum runs over `runs` of values that lie side by side on the left.
class PackedFilter {
 public:
  // Value k of the sum for column c is weight `k * sum_step + c * column_step`.
  struct Order {
    int64_t columns, sum_step, column_step;
  };

  PackedFilter(Type type, const Offsets& runs, int64_t run_length, Order order)
      // An odd number of cache lines, so that a strip's lines do not evict each other.
      : order_(order), stride_(order.columns > 4 * kColumnGroup ? order.columns | kColumnGroup : order.columns) {
    const int64_t per_lane = ValuesPerLane(type);
    for (const int64_t run : runs) {
      for (int64_t i = 0; i < run_length; ++i) {
        // The last lane of an odd run starts a value early, and has a weight of zero for that one.
        if (i % per_lane == 0) lanes_.push_back(run + std::min(i, run_length - per_lane));
        places_.push_back((std::ssize(lanes_) - 1) * stride_ * per_lane + run + i - lanes_.back());
      }
    }
    packed_.Reserve(std::ssize(lanes_) * stride_);
  }

  void Refresh(const Layer& layer) {
    if (version_ == layer.version) return;
    version_ = layer.version;
    layer.weight.type == Type::kFloat ? Pack<float>(layer) : Pack<uint16_t>(layer);
  }

  IndirectProduct Times(Matrix a, std::span<const int64_t> rows, Matrix next) {
    return {a.type, a.data, rows, lanes_, packed_.floats(), stride_, order_.columns, next};
  }

 private:
  template <typename T>
  void Pack(const Layer& layer) {
    const auto* from = static_cast<const T*>(layer.weight.data);
    const Order order = order_;
    for (const int64_t place : places_) {
      std::byte* to = reinterpret_cast<std::byte*>(packed_.floats()) + place * sizeof(T);
      for (int64_t c = 0; c < order.columns; ++c) {
        std::memcpy(to + c * sizeof(float), from + c * order.column_step, sizeof(T));
      }
      from += order.sum_step;
    }
  }

  Order order_;
  int64_t stride_;
  Offsets lanes_;
  // Where each value of the sum goes in the first column.
  Offsets places_;
  Buffer packed_;
  std::optional<uint64_t> version_;
};

class BlockedConvolution final : public Convolution {
 public:
  explicit BlockedConvolution(const ConvolutionShape& shape)
      : shape_(shape),
        patches_(shape.output_height() * shape.output_width()),
        block_((kBlockPatches + 2 * patches_ - 1) / (2 * patches_) * 2),
        lines_(Nest({0}, shape.size, shape.width * shape.inputs)) {
    const Offsets pictures = Nest({0}, block_, shape.height * shape.width * shape.inputs);
    corners_ = Nest(Nest(pictures, shape.output_height(), shape.stride * shape.width * shape.inputs),
                    shape.output_width(), shape.stride * shape.inputs);
    taps_ = Nest(lines_, shape.size * shape.inputs, 1);
    tap_groups_ = Nest(lines_, shape.size * shape.inputs / kColumnGroup, kColumnGroup);
    output_rows_ = Nest({0}, std::max(std::ssize(corners_), std::ssize(taps_)), shape.outputs);
    output_groups_ = Nest({0}, shape.outputs / kColumnGroup, kColumnGroup);
    for (const int64_t corner : corners_) paired_corners_.push_back(2 * corner);
    for (const int64_t tap : taps_) paired_taps_.push_back(2 * tap);
  }

  Matrix Forward(const Layer& layer, Matrix x) override {
    if (!forward_) {
      forward_.emplace(x.type, lines_, shape_.size * shape_.inputs,
                       PackedFilter::Order{shape_.outputs, 1, layer.weight.columns});
    }
    forward_->Refresh(layer);
    const Matrix y = y_.As(x.type, x.rows, patches_ * shape_.outputs);
    ForEachBlock(x.rows, [&](int /*thread*/, int64_t begin, int64_t count) {
      const std::span<const int64_t> rows = std::span(corners_).first(count * patches_);
      MultiplyAndRectify(forward_->Times(Rows(x, begin, count), rows, BlockAfter(x, begin)), layer.bias,
                         Rows(y, begin, count).data);
    });
    return y;
  }

  Matrix Backward(const Layer& layer, Matrix x, Matrix dy, LayerGradient gradient, bool to_input) override {
    const int64_t taps = std::ssize(taps_);
    if (to_input && !backward_) {
      backward_.emplace(x.type, Offsets{0}, shape_.outputs, PackedFilter::Order{taps, taps, 1});
    }
    if (to_input) backward_->Refresh(layer);
    const Matrix dx = dx_.As(x.type, to_input ? x.rows : 0, x.columns);
    workers_.resize(Threads(x.rows));
    for (Worker& worker : workers_) {
      Clear(worker.gradient.As(Type::kFloat, taps + 1, shape_.outputs));
      worker.x.Reserve(block_ / 2 * x.columns);
      worker.dy.Reserve(block_ / 2 * dy.columns);
      worker.dx.Reserve(block_ * x.columns);
    }
    ForEachBlock(x.rows, [&](int thread, int64_t begin, int64_t count) {
      Worker& worker = workers_[thread];
      AddGradient(Rows(x, begin, count), Rows(dy, begin, count), BlockAfter(x, begin), BlockAfter(dy, begin), worker);
      if (!to_input) return;
      const std::span<const int64_t> rows = std::span(output_rows_).first(count * patches_);
      MultiplyAndAdd(backward_->Times(Rows(dy, begin, count), rows, {}), corners_.data(), tap_groups_.data(),
                     worker.dx.floats());
      MoveThroughRelu(worker.dx.floats(), Rows(x, begin, count), Rows(dx, begin, count));
    });
    CollectGradients(gradient);
    return dx;
  }

 private:
  struct Worker {
    // [taps + 1, outputs]: the weights' gradient transposed, and then the bias's.
    Buffer gradient;
    // For one block.
    Buffer x, dy, dx;
  };

  int Threads(int64_t pictures) const {
    constexpr int64_t kMultiplicationsPerThread = 1 << 22;
    const int64_t multiplications = pictures * patches_ * std::ssize(taps_) * shape_.outputs;
    return static_cast<int>(std::clamp<int64_t>(multiplications / kMultiplicationsPerThread, 1, omp_get_max_threads()));
  }

  // Each thread always gets the same blocks, so sums come out the same.
  template <typename Body>
  void ForEachBlock(int64_t pictures, const Body& body) const {
    const int threads = Threads(pictures);
    const int64_t blocks = (pictures + block_ - 1) / block_;
    const auto share = [&](int thread) {
      const FlushDenormals flush;
      for (int64_t block = blocks * thread / threads; block < blocks * (thread + 1) / threads; ++block) {
        body(thread, block * block_, std::min(block_, pictures - block * block_));
      }
    };
    if (threads == 1) return share(0);
#pragma omp parallel for num_threads(threads)
    for (int thread = 0; thread < threads; ++thread) share(thread);
  }

  Matrix BlockAfter(Matrix matrix, int64_t begin) const {
    const int64_t next = std::min(begin + block_, matrix.rows);
    return Rows(matrix, next, std::min(block_, matrix.rows - next));
  }

  // In bf16, a lane holds the same place of two pictures.
  void AddGradient(Matrix x, Matrix dy, Matrix next_x, Matrix next_dy, Worker& worker) const {
    const int64_t outputs = shape_.outputs;
    float* gradient = worker.gradient.floats();
    AddRows({dy.data, dy.type, dy.rows * patches_, outputs}, gradient + taps_.size() * outputs);
    const bool paired = x.type == Type::kBfloat16;
    if (paired) {
      PairRows(x, worker.x.floats());
      PairRows(dy, worker.dy.floats());
    }
    const float* b = paired ? worker.dy.floats() : static_cast<const float*>(dy.data);
    const auto lanes = paired ? std::span(paired_corners_).first((x.rows + 1) / 2 * patches_)
                              : std::span(corners_).first(x.rows * patches_);
    const size_t parts = (lanes.size() + kGradientLanes - 1) / kGradientLanes;
    for (size_t part = 0; part < parts; ++part) {
      const size_t begin = lanes.size() * part / parts;
      const size_t end = lanes.size() * (part + 1) / parts;
      MultiplyAndAdd(
          {.type = x.type,
           .a = paired ? worker.x.floats() : x.data,
           .rows = paired ? paired_taps_ : taps_,
           .lanes = lanes.subspan(begin, end - begin),
           .b = b + begin * outputs,
           .b_stride = outputs,
           .columns = outputs,
           .next = part % 2 == 0 ? Part(next_x, part / 2, (parts + 1) / 2) : Part(next_dy, part / 2, parts / 2)},
          output_rows_.data(), output_groups_.data(), gradient);
    }
  }

  static Matrix Part(Matrix matrix, int64_t part, int64_t parts) {
    const int64_t size = matrix.rows * matrix.columns / parts;
    return Rows({matrix.data, matrix.type, parts, size}, part, 1);
  }

  void CollectGradients(LayerGradient gradient) {
    const int64_t taps = std::ssize(taps_);
    const int64_t outputs = shape_.outputs;
    float* total = workers_[0].gradient.floats();
    for (size_t i = 1; i < workers_.size(); ++i) {
      AddRows(workers_[i].gradient.As(Type::kFloat, 1, (taps + 1) * outputs), total);
    }
    for (int64_t output = 0; output < outputs; ++output) {
      for (int64_t tap = 0; tap < taps; ++tap) gradient.weight[output * taps + tap] = total[tap * outputs + output];
    }
    std::copy_n(total + taps * outputs, outputs, gradient.bias);
  }

  const ConvolutionShape shape_;
  // In a picture.
  const int64_t patches_;
  // Pictures in a block: an even number.
  const int64_t block_;
  // Within a patch: where its lines start, its values, and their groups.
  Offsets lines_, taps_, tap_groups_;
  // Within a block: where its patches start.
  Offsets corners_;
  // The same after PairRows.
  Offsets paired_taps_, paired_corners_;
  // Of any matrix that is `outputs` wide.
  Offsets output_rows_, output_groups_;

  std::optional<PackedFilter> forward_, backward_;
  Buffer y_, dx_;
  std::vector<Worker> workers_;
};

}  // namespace

std::unique_ptr<Convolution> NewConvolution(const ConvolutionShape& shape) {
  return std::make_unique<BlockedConvolution>(shape);
}

}  // namespace reprise::kernels::cpu
