#include "common/model/encoders.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/tensor.h>

#include <limits>
#include <utility>

#include "common/kernels/portable/row_kernel.h"
#include "common/model/layers.h"

namespace reprise {
namespace {

// In standard deviations.
constexpr float kFeatureClip = 10;

class FlatEncoder : public Encoder {
 public:
  FlatEncoder(const ModelPlan& plan, const ModelPlan::Layer& layer, const Parameters& parameters)
      : plan_(plan), parameters_(parameters), width_(layer.inputs), dense_(parameters, layer, Dense::kHidden) {
    for (const ModelPlan::Feature& feature : plan.features) {
      categories_.push_back(at::tensor(feature.categories, at::kInt).to(parameters.device.torch()));
    }
  }

  const at::Tensor& Forward(const Inputs& inputs) override {
    const Device& device = parameters_.device;
    const auto* values = parameters_.values.const_data_ptr<float>();
    kernels::EncodeFeatures encode{
        .tape = inputs.tape,
        .means = values + plan_.means,
        .mean_remainders = values + plan_.mean_remainders,
        .scales = values + plan_.scales,
        .clip = plan_.config.normalize_observations() ? kFeatureClip : std::numeric_limits<float>::infinity(),
        .used_columns = plan_.feature_count,
        .out = AsMatrix(device.Reuse(features_, {inputs.tape.size(), width_}, device.compute_type()))};
    for (size_t i = 0; i < plan_.features.size(); ++i) {
      const ModelPlan::Feature& feature = plan_.features[i];
      const bool is_action = feature.key == ModelPlan::Feature::kPreviousAction;
      encode.sources[encode.source_count++] = {
          .data = is_action ? inputs.tape.previous_action : inputs.observations[feature.key],
          .element = static_cast<kernels::Element>(feature.type),
          .elements = feature.elements,
          .column = feature.column,
          .categories = feature.categories.empty() ? nullptr : categories_[i].const_data_ptr<int32_t>()};
      if (encode.source_count == encode.sources.size() || i + 1 == plan_.features.size()) {
        device.backend().Run({encode});
        encode.source_count = 0;
      }
    }
    return dense_.Forward(features_);
  }

  void Backward(const at::Tensor& dy, Stream& /*side*/) override { dense_.BackwardToWeights(dy); }

 private:
  const ModelPlan& plan_;
  const Parameters& parameters_;
  const int64_t width_;
  std::vector<at::Tensor> categories_;
  at::Tensor features_;
  Dense dense_;
};

class ImageEncoder : public Encoder {
 public:
  ImageEncoder(const ModelPlan& plan, size_t index, const Parameters& parameters)
      : index_(index), dense_(parameters, plan.images[index].dense, Dense::kHidden) {
    for (const ModelPlan::Layer& layer : plan.images[index].convolutions) convolutions_.emplace_back(parameters, layer);
  }

  const at::Tensor& Forward(const Inputs& inputs) override {
    const at::Tensor* x = &inputs.frames[index_];
    for (Convolution& convolution : convolutions_) x = &convolution.Forward(*x);
    return dense_.Forward(*x);
  }

  void Backward(const at::Tensor& dy, Stream& side) override {
    at::Tensor gradient = dense_.Backward(dy, side);
    for (size_t i = convolutions_.size(); i-- > 0;) gradient = convolutions_[i].Backward(gradient, /*to_input=*/i > 0);
  }

 private:
  const size_t index_;
  std::vector<Convolution> convolutions_;
  Dense dense_;
};

class JoinedEncoder : public Encoder {
 public:
  JoinedEncoder(const Device& device, std::vector<std::unique_ptr<Encoder>> parts)
      : device_(device), parts_(std::move(parts)), outputs_(parts_.size()), gradients_(parts_.size()) {}

  const at::Tensor& Forward(const Inputs& inputs) override {
    int64_t width = 0;
    for (size_t i = 0; i < parts_.size(); ++i) {
      outputs_[i] = parts_[i]->Forward(inputs);
      width += outputs_[i].size(1);
    }
    device_.Reuse(joined_, {inputs.tape.size(), width}, device_.compute_type());
    return at::cat_out(joined_, outputs_, 1);
  }

  void Backward(const at::Tensor& dy, Stream& side) override {
    int64_t column = 0;
    for (size_t i = 0; i < parts_.size(); ++i) {
      const int64_t width = outputs_[i].size(1);
      device_.Reuse(gradients_[i], outputs_[i].sizes(), device_.compute_type()).copy_(dy.narrow(1, column, width));
      parts_[i]->Backward(gradients_[i], side);
      column += width;
    }
  }

 private:
  const Device& device_;
  std::vector<std::unique_ptr<Encoder>> parts_;
  std::vector<at::Tensor> outputs_;
  std::vector<at::Tensor> gradients_;
  at::Tensor joined_;
};

}  // namespace

std::unique_ptr<Encoder> MakeEncoder(const ModelPlan& plan, const Parameters& parameters) {
  std::vector<std::unique_ptr<Encoder>> parts;
  parts.reserve(plan.images.size() + 1);
  for (size_t i = 0; i < plan.images.size(); ++i) parts.push_back(std::make_unique<ImageEncoder>(plan, i, parameters));
  if (plan.flat) parts.push_back(std::make_unique<FlatEncoder>(plan, *plan.flat, parameters));
  if (parts.size() == 1) return std::move(parts[0]);
  return std::make_unique<JoinedEncoder>(parameters.device, std::move(parts));
}

}  // namespace reprise
