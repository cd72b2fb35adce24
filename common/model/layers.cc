#include "common/model/layers.h"

#include <ATen/ops/from_blob.h>

#include "common/kernels/portable/row_kernel.h"

namespace reprise {
namespace {

void BackwardThroughRelu(const Device& device, const at::Tensor& y, const at::Tensor& dy) {
  device.backend().Run({kernels::ReluGradient{.y = AsMatrix(y), .dy = AsMatrix(dy)}});
}

}  // namespace

LayerWeights::LayerWeights(const Parameters& parameters, const LayerPlan& plan) : parameters_(parameters), plan_(plan) {
  const int64_t columns = plan.size * plan.size * plan.inputs;
  layer_.weight = AsMatrix(parameters.typed.narrow(0, plan.weight, plan.outputs * columns).view({-1, columns}));
  layer_.bias = parameters.values.const_data_ptr<float>() + plan.bias;
  layer_.typed_bias = parameters.typed[plan.bias].const_data_ptr();
}

const kernels::Layer& LayerWeights::Current() {
  layer_.version = parameters_.version;
  return layer_;
}

kernels::LayerGradient LayerWeights::Gradient() const {
  auto* gradients = parameters_.gradients.mutable_data_ptr<float>();
  return {.weight = gradients + plan_.weight, .bias = gradients + plan_.bias};
}

const at::Tensor& Dense::Forward(const at::Tensor& x) {
  const kernels::Layer& layer = weights_.Current();
  x_ = x;
  device_.Reuse(y_, {x.size(0), layer.weight.rows}, kind_ == kOutput ? at::kFloat : device_.compute_type());
  device_.backend().Linear(layer, AsMatrix(x), kind_ == kHidden, AsMatrix(y_));
  return y_;
}

const at::Tensor& Dense::Backward(const at::Tensor& dy, Stream& side) {
  if (kind_ == kHidden) BackwardThroughRelu(device_, y_, dy);
  side.Fork([&] { device_.backend().LinearWeightGradient(AsMatrix(x_), AsMatrix(dy), weights_.Gradient()); });
  device_.Reuse(dx_, x_.sizes(), device_.compute_type());
  device_.backend().LinearInputGradient(weights_.Current(), AsMatrix(dy), AsMatrix(dx_));
  return dx_;
}

void Dense::BackwardToWeights(const at::Tensor& dy) {
  if (kind_ == kHidden) BackwardThroughRelu(device_, y_, dy);
  device_.backend().LinearWeightGradient(AsMatrix(x_), AsMatrix(dy), weights_.Gradient());
}

Convolutions::Convolutions(const Parameters& parameters, absl::Span<const LayerPlan> plans, int64_t height,
                           int64_t width)
    : device_(parameters.device) {
  for (const LayerPlan& plan : plans) {
    const kernels::ConvolutionShape shape{height, width, plan.inputs, plan.outputs, plan.size, plan.stride};
    stages_.push_back({LayerWeights(parameters, plan), device_.backend().NewConvolution(shape)});
    height = shape.output_height();
    width = shape.output_width();
  }
}

const at::Tensor& Convolutions::Forward(const at::Tensor& x) {
  kernels::Matrix y = AsMatrix(x);
  for (Stage& stage : stages_) {
    stage.x = y;
    y = stage.convolution->Forward(stage.weights.Current(), stage.x);
  }
  if (!y_.defined() || y_.data_ptr() != y.data || y_.size(0) != y.rows) {
    y_ = at::for_blob(y.data, {y.rows, y.columns}).options(x.options()).target_device(x.device()).make_tensor();
  }
  return y_;
}

void Convolutions::Backward(const at::Tensor& dy) {
  BackwardThroughRelu(device_, y_, dy);
  kernels::Matrix gradient = AsMatrix(dy);
  for (size_t i = stages_.size(); i-- > 0;) {
    Stage& stage = stages_[i];
    gradient = stage.convolution->Backward(stage.weights.Current(), stage.x, gradient, stage.weights.Gradient(),
                                           /*to_input=*/i > 0);
  }
}

const at::Tensor& RecurrentCore::Forward(const at::Tensor& x, const at::Tensor& first, StatePassage state, bool keep) {
  scan_.steps = first.size(0);
  scan_.batch = first.size(1);
  scan_.keep = keep;
  scan_.input = &input_.Current();
  scan_.recurrent = &recurrent_.Current();
  scan_.x = AsMatrix(x);
  scan_.first = first.const_data_ptr<uint8_t>();
  scan_.state = state.before;
  scan_.final_state = state.after;
  scan_.y = AsMatrix(device_.Reuse(y_, {x.size(0), scan_.width}, device_.compute_type()));
  const auto bytes = static_cast<int64_t>(device_.backend().ScanWorkspaceBytes(scan_));
  scan_.workspace = static_cast<std::byte*>(device_.Reuse(workspace_, {bytes}, at::kByte).data_ptr());
  device_.backend().ScanForward(scan_);
  return y_;
}

const at::Tensor& RecurrentCore::Backward(const at::Tensor& dy, Stream& side) {
  device_.Reuse(dx_, {scan_.x.rows, scan_.x.columns}, device_.compute_type());
  device_.backend().ScanInputGradient(scan_, AsMatrix(dy), AsMatrix(dx_));
  side.Fork([&] { device_.backend().ScanWeightGradients(scan_, input_.Gradient(), recurrent_.Gradient()); });
  return dx_;
}

}  // namespace reprise
