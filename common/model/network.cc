#include "common/model/network.h"

namespace reprise {

Network::Network(const ModelPlan& plan, const Parameters& parameters)
    : encoder_(MakeEncoder(plan, parameters)),
      value_(parameters, plan.value),
      advantage_(parameters, plan.advantage),
      value_stream_(parameters.device),
      weight_stream_(parameters.device) {
  if (plan.core) core_.emplace(parameters, *plan.core);
}

const at::Tensor& Network::Unroll(const Inputs& inputs, StatePassage state, bool keep) {
  const at::Tensor& encoded = encoder_->Forward(inputs);
  return core_ ? core_->Forward(encoded, inputs.first, state, keep) : encoded;
}

void Network::Backward(const at::Tensor& value_gradient, const at::Tensor& advantage_gradient) {
  at::Tensor from_value;
  value_stream_.Fork([&] { from_value = value_.Backward(value_gradient, weight_stream_); });
  const at::Tensor& gradient = advantage_.Backward(advantage_gradient, weight_stream_);
  value_stream_.Join();
  gradient.add_(from_value);
  encoder_->Backward(core_ ? core_->Backward(gradient, weight_stream_) : gradient, weight_stream_);
  weight_stream_.Join();
}

}  // namespace reprise
