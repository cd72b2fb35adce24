#include "common/model/plan.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/kernels/portable/inputs.h"
#include "common/spec/spec.h"

namespace reprise {
namespace {

constexpr int64_t kMaxParameters = int64_t{1} << 30;
constexpr int64_t kMaxFeatures = int64_t{1} << 26;
constexpr int64_t kTensorAlignment = 64;
constexpr int64_t kFeatureAlignment = 8;
// Beside images, the flat features are seldom more than the previous action.
constexpr int64_t kFlatWidthBesideImages = 64;

int64_t RoundUp(int64_t count, int64_t multiple) { return (count + multiple - 1) / multiple * multiple; }

int64_t AddTensor(ModelPlan& plan, std::string name, std::vector<int64_t> shape) {
  const int64_t offset = plan.size;
  const int64_t size = std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
  plan.tensors.push_back({std::move(name), std::move(shape), offset, size});
  plan.size += RoundUp(size, kTensorAlignment);
  return offset;
}

ModelPlan::Layer AddLayer(ModelPlan& plan, const std::string& name, ModelPlan::Layer layer) {
  std::vector<int64_t> shape = {layer.outputs, layer.inputs};
  if (layer.size > 1) shape.insert(shape.begin() + 1, 2, layer.size);
  layer.weight = AddTensor(plan, name + ".weight", shape);
  layer.bias = AddTensor(plan, name + ".bias", {layer.outputs});
  return layer;
}

// The network of Mnih et al. (2015), with its first convolution over the patches that StackFrames makes.
void AddImage(ModelPlan& plan, int key) {
  constexpr int64_t kPatch = kernels::StackFrames::kPatch;
  const v1::TensorSpec& tensor = plan.spec.observations(key).tensor();
  const std::string name = absl::StrCat("image.", tensor.name());
  ModelPlan::Image image{.key = key,
                         .height = static_cast<int>(tensor.shape(0)),
                         .width = static_cast<int>(tensor.shape(1)),
                         .channels = tensor.shape_size() == 3 ? static_cast<int>(tensor.shape(2)) : 1};
  int64_t height = image.height / kPatch;
  int64_t width = image.width / kPatch;
  int64_t channels = kPatch * kPatch * image.channels * plan.config.stacked_frames();
  for (ModelPlan::Layer layer :
       {ModelPlan::Layer{.outputs = 32, .size = 2}, ModelPlan::Layer{.outputs = 64, .size = 4, .stride = 2},
        ModelPlan::Layer{.outputs = 64, .size = 3}}) {
    layer.inputs = std::exchange(channels, layer.outputs);
    height = (height - layer.size) / layer.stride + 1;
    width = (width - layer.size) / layer.stride + 1;
    image.convolutions.push_back(AddLayer(plan, absl::StrCat(name, ".convolution", image.convolutions.size()), layer));
  }
  image.dense = AddLayer(plan, name + ".dense", {.outputs = plan.config.width(), .inputs = height * width * channels});
  plan.images.push_back(std::move(image));
}

absl::Status AddFeatures(ModelPlan& plan) {
  for (int key = 0; key < plan.spec.observations_size(); ++key) {
    const v1::ObservationSpec& observation = plan.spec.observations(key);
    if (IsImage(observation)) continue;
    const v1::DataType type = observation.tensor().data_type();
    plan.features.push_back({.key = key,
                             .type = type,
                             .elements = static_cast<int>(ElementCount(observation.tensor())),
                             .categories = {observation.categories().begin(), observation.categories().end()},
                             .normalized = plan.config.normalize_observations() && type != v1::DATA_TYPE_BOOL &&
                                           observation.categories().empty()});
  }
  if (plan.config.previous_action() && plan.config.core() != v1::CORE_NONE) {
    plan.features.push_back(
        {.key = ModelPlan::Feature::kPreviousAction, .elements = 1, .categories = {plan.spec.action_count()}});
  }
  for (ModelPlan::Feature& feature : plan.features) {
    feature.column = plan.feature_count;
    plan.feature_count += feature.categories.empty()
                              ? feature.elements
                              : std::reduce(feature.categories.begin(), feature.categories.end());
    if (plan.feature_count > kMaxFeatures) {
      return absl::InvalidArgumentError(absl::StrCat("an observation has more than ", kMaxFeatures, " features"));
    }
  }
  if (plan.features.empty()) return absl::OkStatus();

  const int64_t inputs = RoundUp(plan.feature_count, kFeatureAlignment);
  const int64_t width = plan.config.width();
  plan.means = AddTensor(plan, "features.mean", {inputs});
  plan.mean_remainders = AddTensor(plan, "features.mean_remainder", {inputs});
  plan.scales = AddTensor(plan, "features.scale", {inputs});
  plan.flat =
      AddLayer(plan, "flat",
               {.outputs = plan.images.empty() ? width : std::min(width, kFlatWidthBesideImages), .inputs = inputs});
  return absl::OkStatus();
}

ModelPlan::Head AddHead(ModelPlan& plan, const std::string& name, int64_t inputs, int64_t outputs) {
  return {.hidden = AddLayer(plan, name + ".hidden", {.outputs = plan.config.width(), .inputs = inputs}),
          .output = AddLayer(plan, name + ".output", {.outputs = outputs, .inputs = plan.config.width()})};
}

// Units start out keeping their state for anything from 1 to 50 steps (after Tallec and Ollivier, 2018). With biases
// near zero they all halve it at each step, and a cue from 30 steps ago has no gradient to speak of.
void SpreadTimeScales(const ModelPlan::Core& core, std::mt19937_64& random, std::vector<float>& values) {
  std::uniform_real_distribution<float> log_steps(-1, 4);
  const int64_t width = core.recurrent.inputs;
  float* biases = &values[core.input.bias];
  for (int64_t unit = 0; unit < width; ++unit) {
    biases[width + unit] = log_steps(random);  // The second gate is an LSTM's forget gate, and a GRU's update gate.
    if (core.cell == kernels::Cell::kLstm) biases[unit] = -biases[width + unit];
  }
}

}  // namespace

absl::StatusOr<ModelPlan> ModelPlan::Create(const v1::ModelConfig& config, const v1::EnvironmentSpec& spec) {
  ModelPlan plan{.config = config, .spec = spec};
  for (int key = 0; key < spec.observations_size(); ++key) {
    if (IsImage(spec.observations(key))) AddImage(plan, key);
  }
  if (config.stacked_frames() > 1 && plan.images.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat("model.stacked_frames applies to images, but the environment has none: ", Describe(spec)));
  }
  if (absl::Status status = AddFeatures(plan); !status.ok()) return status;

  int64_t width = static_cast<int64_t>(plan.images.size()) * config.width() + (plan.flat ? plan.flat->outputs : 0);
  if (config.core() != v1::CORE_NONE) {
    const kernels::Cell cell = config.core() == v1::CORE_LSTM ? kernels::Cell::kLstm : kernels::Cell::kGru;
    const int64_t gates = int64_t{kernels::GateCount(cell)} * config.width();
    plan.core = {.cell = cell,
                 .input = AddLayer(plan, "core.input", {.outputs = gates, .inputs = width}),
                 .recurrent = AddLayer(plan, "core.recurrent", {.outputs = gates, .inputs = config.width()})};
    width = config.width();
  }
  plan.value = AddHead(plan, "value", width, 1);
  plan.advantage = AddHead(plan, "advantage", width, spec.action_count());
  if (plan.size > kMaxParameters) {
    return absl::InvalidArgumentError(absl::StrCat("the model would have ", plan.size, " parameters, more than ",
                                                   kMaxParameters, ": lower model.width or shrink the observation"));
  }
  return plan;
}

std::vector<float> ModelPlan::InitialValues(uint64_t seed) const {
  std::vector<float> values(size);
  std::mt19937_64 random(seed);
  // PyTorch's default for a dense layer. A bias follows its weight, and shares its bound.
  float bound = 0;
  for (const Tensor& tensor : tensors) {
    if (tensor.name.ends_with(".weight")) {
      const int64_t inputs = tensor.size / tensor.shape[0];
      bound = 1 / std::sqrt(static_cast<float>(inputs));
    }
    std::uniform_real_distribution<float> uniform(-bound, bound);
    std::generate_n(&values[tensor.offset], tensor.size, [&] { return uniform(random); });
  }
  if (core) SpreadTimeScales(*core, random, values);
  if (flat) {
    std::fill(&values[means], &values[scales], 0.0F);
    std::fill_n(&values[scales], flat->inputs, 1.0F);
  }
  return values;
}

}  // namespace reprise
