#include "common/model/layout.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <utility>

namespace reprise {
namespace {

constexpr int64_t kTensorAlignment = 64;

// Units start out keeping their state for anything from 1 to 50 steps (after Tallec and Ollivier, 2018). With biases
// near zero they all halve it at each step, and a cue from 30 steps ago has no gradient to speak of.
void SpreadTimeScales(const CorePlan& core, std::mt19937_64& random, std::vector<float>& values) {
  std::uniform_real_distribution<float> log_steps(-1, 4);
  const int64_t width = core.width();
  float* biases = &values[core.input.bias];
  for (int64_t unit = 0; unit < width; ++unit) {
    biases[width + unit] = log_steps(random);  // The second gate is an LSTM's forget gate, and a GRU's update gate.
    if (core.cell == kernels::Cell::kLstm) biases[unit] = -biases[width + unit];
  }
}

}  // namespace

int64_t Layout::AddTensor(std::string name, std::vector<int64_t> shape, float center, float spread) {
  const int64_t size = std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
  tensors_.push_back({std::move(name), std::move(shape), size_, size, center, spread});
  return std::exchange(size_, size_ + (size + kTensorAlignment - 1) / kTensorAlignment * kTensorAlignment);
}

LayerPlan Layout::AddLayer(const std::string& name, LayerPlan layer, float gain) {
  std::vector<int64_t> shape = {layer.outputs, layer.inputs};
  if (layer.size > 1) shape.insert(shape.begin() + 1, 2, layer.size);
  const float spread = gain / std::sqrt(static_cast<float>(layer.size * layer.size * layer.inputs));
  layer.weight = AddTensor(name + ".weight", shape, 0, spread);
  layer.bias = AddTensor(name + ".bias", {layer.outputs}, 0, spread);
  return layer;
}

CorePlan Layout::AddCore(const std::string& name, kernels::Cell cell, int64_t inputs, int64_t width) {
  const int64_t gates = kernels::GateCount(cell) * width;
  return cores_.emplace_back(CorePlan{.cell = cell,
                                      .input = AddLayer(name + ".input", {.outputs = gates, .inputs = inputs}),
                                      .recurrent = AddLayer(name + ".recurrent", {.outputs = gates, .inputs = width})});
}

std::vector<float> Layout::InitialValues(uint64_t seed) const {
  std::vector<float> values(size_);
  std::mt19937_64 random(seed);
  std::uniform_real_distribution<float> uniform(-1, 1);
  for (const TensorPlan& tensor : tensors_) {
    std::generate_n(&values[tensor.offset], tensor.size,
                    [&] { return tensor.center + tensor.spread * uniform(random); });
  }
  for (const CorePlan& core : cores_) SpreadTimeScales(core, random, values);
  return values;
}

}  // namespace reprise
