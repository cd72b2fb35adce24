#include "common/model/network.h"

#include <ATen/ops/cat.h>

#include <cstddef>
#include <utility>

namespace reprise {

Head::Head(const Parameters& parameters, const HeadPlan& plan) {
  for (const LayerPlan& layer : plan) {
    layers_.emplace_back(parameters, layer, &layer == &plan.back() ? Dense::kOutput : Dense::kHidden);
  }
}

const at::Tensor& Head::Forward(const at::Tensor& x) {
  const at::Tensor* y = &x;
  for (Dense& layer : layers_) y = &layer.Forward(*y);
  return *y;
}

const at::Tensor& Head::Backward(const at::Tensor& dy, Stream& side) {
  const at::Tensor* dx = &dy;
  for (size_t i = layers_.size(); i-- > 0;) dx = &layers_[i].Backward(*dx, side);
  return *dx;
}

Network::Network(const NetworkPlan& plan, const Parameters& parameters)
    : plan_(plan),
      device_(parameters.device),
      through_(MakeEncoder(plan.encoders, v1::ROUTE_CORE, parameters)),
      around_(MakeEncoder(plan.encoders, v1::ROUTE_AROUND, parameters)),
      value_(parameters, plan.value),
      action_(parameters, plan.action),
      value_stream_(device_),
      weight_stream_(device_) {
  if (plan.core) core_.emplace(parameters, *plan.core);
  if (through_ == nullptr) std::swap(through_, around_);  // There is then no core to go around.
}

const at::Tensor& Network::Remember(const Inputs& inputs, StatePassage state, bool keep) {
  const at::Tensor& encoded = through_->Forward(inputs, keep);
  return core_ ? core_->Forward(encoded, inputs.first, state, keep) : encoded;
}

const at::Tensor& Network::Unroll(const Inputs& inputs, StatePassage state, bool keep) {
  rows_ = inputs.tape.size();
  const at::Tensor& remembered = Remember(inputs, state, keep);
  if (around_ == nullptr) return remembered;
  device_.Reuse(joined_, {rows_, plan_.action[0].inputs}, device_.compute_type());
  return at::cat_out(joined_, {remembered, around_->Forward(inputs, keep)}, 1);
}

const float* Network::Values(const at::Tensor& features) {
  return value_.empty() ? nullptr : value_.Forward(features).const_data_ptr<float>();
}

kernels::Matrix Network::ValueGradient() {
  if (value_.empty()) return {};
  return AsMatrix(device_.Reuse(value_gradient_, {rows_, 1}, device_.compute_type()));
}

kernels::Matrix Network::ScoreGradient() {
  return AsMatrix(device_.Reuse(score_gradient_, {rows_, plan_.action.back().outputs}, device_.compute_type()));
}

void Network::Backward() {
  at::Tensor from_value;
  if (!value_.empty()) value_stream_.Fork([&] { from_value = value_.Backward(value_gradient_, weight_stream_); });
  at::Tensor gradient = action_.Backward(score_gradient_, weight_stream_);
  if (!value_.empty()) {
    value_stream_.Join();
    gradient.add_(from_value);
  }
  if (around_ != nullptr) {
    const auto part = [&](at::Tensor& buffer, int64_t from, int64_t width) -> const at::Tensor& {
      return device_.Reuse(buffer, {rows_, width}, device_.compute_type()).copy_(gradient.narrow(1, from, width));
    };
    const int64_t around = plan_.encoders.Width(v1::ROUTE_AROUND);
    const int64_t through = gradient.size(1) - around;
    around_->Backward(part(around_gradient_, through, around), weight_stream_);
    gradient = part(through_gradient_, 0, through);
  }
  through_->Backward(core_ ? core_->Backward(gradient, weight_stream_) : gradient, weight_stream_);
  weight_stream_.Join();
}

CentralNetwork::CentralNetwork(const CentralPlan& plan, const Parameters& parameters)
    : device_(parameters.device),
      encoder_(MakeEncoder(plan.encoders, v1::ROUTE_CORE, parameters)),
      head_(parameters, plan.head),
      weight_stream_(device_) {}

const float* CentralNetwork::Forward(const Inputs& inputs, bool keep) {
  output_ = head_.Forward(encoder_->Forward(inputs, keep));
  return output_.const_data_ptr<float>();
}

kernels::Matrix CentralNetwork::Gradient() {
  return AsMatrix(device_.Reuse(gradient_, output_.sizes(), device_.compute_type()));
}

void CentralNetwork::Backward() {
  encoder_->Backward(head_.Backward(gradient_, weight_stream_), weight_stream_);
  weight_stream_.Join();
}

}  // namespace reprise
