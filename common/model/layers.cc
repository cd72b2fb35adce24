#include "common/model/layers.h"

#include <ATen/ops/convolution.h>
#include <ATen/ops/convolution_backward.h>
#include <ATen/ops/cudnn_convolution_relu.h>

#include "common/kernels/portable/row_kernel.h"

namespace reprise {
namespace {

void BackwardThroughRelu(const Device& device, const at::Tensor& y, const at::Tensor& dy) {
  device.backend().Run({kernels::ReluGradient{.y = AsMatrix(y), .dy = AsMatrix(dy)}});
}

// LibTorch's convolutions name their axes channels first, wherever they lie in memory.
at::Tensor NamedChannelsFirst(const at::Tensor& x) { return x.permute({0, 3, 1, 2}); }
at::Tensor ChannelsLast(const at::Tensor& x) { return x.permute({0, 2, 3, 1}).contiguous(); }

}  // namespace

LayerWeights::LayerWeights(const Parameters& parameters, const LayerPlan& plan) : parameters_(parameters), plan_(plan) {
  layer_.weight =
      AsMatrix(parameters.typed.narrow(0, plan.weight, plan.outputs * plan.inputs).view({plan.outputs, -1}));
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

at::Tensor Convolution::Weight(const at::Tensor& flat) const {
  const int64_t size = plan_.outputs * plan_.size * plan_.size * plan_.inputs;
  return NamedChannelsFirst(flat.narrow(0, plan_.weight, size).view({plan_.outputs, plan_.size, plan_.size, -1}));
}

const at::Tensor& Convolution::Forward(const at::Tensor& x) {
  x_ = NamedChannelsFirst(x);
  const at::Tensor weight = Weight(parameters_.typed);
  const at::Tensor bias = Bias(parameters_.typed);
  const int64_t stride = plan_.stride;
  y_ = ChannelsLast(x.is_cuda() ? at::cudnn_convolution_relu(x_, weight, bias, {stride, stride}, {0, 0}, {1, 1}, 1)
                                : at::convolution(x_, weight, bias, {stride, stride}, {0, 0}, {1, 1},
                                                  /*transposed=*/false, {0, 0}, 1)
                                      .relu_());
  return y_;
}

at::Tensor Convolution::Backward(const at::Tensor& dy, bool to_input) {
  BackwardThroughRelu(parameters_.device, y_, dy);
  const int64_t stride = plan_.stride;
  const auto [dx, weight, bias] = at::convolution_backward(
      NamedChannelsFirst(dy), x_, Weight(parameters_.typed), at::IntArrayRef(plan_.outputs), {stride, stride}, {0, 0},
      {1, 1}, /*transposed=*/false, {0, 0}, 1, {to_input, true, true});
  Weight(parameters_.gradients).copy_(weight);
  Bias(parameters_.gradients).copy_(bias);
  return to_input ? ChannelsLast(dx) : at::Tensor();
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
