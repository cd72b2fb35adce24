// Layers over the custom operations. Each owns its output, which the next Forward overwrites, and remembers what its
// Backward needs, so a steady stream of calls allocates nothing.
//
// Backward takes the gradient of the latest Forward's output, in the compute type, and may overwrite it. It writes
// the layer's part of Parameters::gradients, on the `side` stream where that shortens the way to the input's gradient.
#ifndef COMMON_MODEL_LAYERS_H_
#define COMMON_MODEL_LAYERS_H_

#include <ATen/core/Tensor.h>

#include <memory>
#include <vector>

#include "absl/types/span.h"
#include "common/kernels/backend.h"
#include "common/model/device.h"
#include "common/model/layout.h"
#include "common/model/parameters.h"

namespace reprise {

// One layer's weight and bias, as the kernels see them.
class LayerWeights {
 public:
  LayerWeights(const Parameters& parameters, const LayerPlan& plan);

  const kernels::Layer& Current();
  kernels::LayerGradient Gradient() const;

 private:
  const Parameters& parameters_;
  LayerPlan plan_;
  kernels::Layer layer_;
};

class Dense {
 public:
  // A hidden layer has a ReLU. An output layer has none, and its result is in fp32.
  enum Kind { kHidden, kOutput };

  Dense(const Parameters& parameters, const LayerPlan& plan, Kind kind)
      : device_(parameters.device), weights_(parameters, plan), kind_(kind) {}

  // [N, ...] -> [N, outputs]
  const at::Tensor& Forward(const at::Tensor& x);
  const at::Tensor& Backward(const at::Tensor& dy, Stream& side);
  // For a layer whose input needs no gradient.
  void BackwardToWeights(const at::Tensor& dy);

 private:
  const Device& device_;
  LayerWeights weights_;
  Kind kind_;
  at::Tensor x_, y_, dx_;
};

// One after another, each with a ReLU. Their input needs no gradient.
class Convolutions {
 public:
  Convolutions(const Parameters& parameters, absl::Span<const LayerPlan> plans, int64_t height, int64_t width);

  // [N, height, width, inputs] -> [N, all of the last one's outputs]
  const at::Tensor& Forward(const at::Tensor& x);
  void Backward(const at::Tensor& dy);

 private:
  struct Stage {
    LayerWeights weights;
    std::unique_ptr<kernels::Convolution> convolution;
    kernels::Matrix x;
  };

  const Device& device_;
  std::vector<Stage> stages_;
  at::Tensor y_;
};

// The recurrent state that a pass starts from, and where it leaves the one it ends with. Both are [B, state width].
struct StatePassage {
  const float* before = nullptr;
  float* after = nullptr;
};

// An LSTM or GRU whose state is zeroed at each episode's first step.
class RecurrentCore {
 public:
  RecurrentCore(const Parameters& parameters, const CorePlan& plan)
      : device_(parameters.device),
        input_(parameters, plan.input),
        recurrent_(parameters, plan.recurrent),
        scan_{.cell = plan.cell, .width = plan.recurrent.inputs} {}

  // x [T * B, inputs], first [T, B] -> [T * B, width]. Backward may follow only if `keep`, and needs all three as
  // they were.
  const at::Tensor& Forward(const at::Tensor& x, const at::Tensor& first, StatePassage state, bool keep);
  const at::Tensor& Backward(const at::Tensor& dy, Stream& side);

 private:
  const Device& device_;
  LayerWeights input_;
  LayerWeights recurrent_;
  kernels::Scan scan_;
  at::Tensor y_, dx_, workspace_;
};

}  // namespace reprise

#endif  // COMMON_MODEL_LAYERS_H_
