// The networks of a ModelPlan, for actors (one step) and the learner (a window) alike. The rules of layers.h hold, and
// plans and parameters must outlive them.
#ifndef COMMON_MODEL_NETWORK_H_
#define COMMON_MODEL_NETWORK_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>

#include "common/model/encoders.h"
#include "common/model/layers.h"
#include "common/model/plan.h"

namespace reprise {

class Head {
 public:
  Head(const Parameters& parameters, const HeadPlan& plan);

  bool empty() const { return layers_.empty(); }
  // In fp32.
  const at::Tensor& Forward(const at::Tensor& x);
  const at::Tensor& Backward(const at::Tensor& dy, Stream& side);

 private:
  std::deque<Dense> layers_;
};

class Network {
 public:
  Network(const NetworkPlan& plan, const Parameters& parameters);

  // The encoders and the core: [T * B, width]. Backward may follow only if `keep`.
  const at::Tensor& Unroll(const Inputs& inputs, StatePassage state, bool keep);
  // Only what moves the recurrent state.
  void Warm(const Inputs& inputs, StatePassage state) { Remember(inputs, state, /*keep=*/false); }

  // [N, width] -> [N], or null without a value head.
  const float* Values(const at::Tensor& features);
  // [N, width] -> [N, the action head's outputs]
  const at::Tensor& Scores(const at::Tensor& features) { return action_.Forward(features); }

  // Where the loss puts the gradients of the two heads' latest outputs. Without a value head, its has no data.
  kernels::Matrix ValueGradient();
  kernels::Matrix ScoreGradient();
  // After Unroll, both heads on all its rows, and the loss. Fills its part of Parameters::gradients.
  void Backward();

 private:
  const at::Tensor& Remember(const Inputs& inputs, StatePassage state, bool keep);

  const NetworkPlan& plan_;
  const Device& device_;
  // Either may be null.
  std::unique_ptr<Encoder> through_;
  std::unique_ptr<Encoder> around_;
  std::optional<RecurrentCore> core_;
  Head value_;
  Head action_;
  Stream value_stream_;
  Stream weight_stream_;
  int64_t rows_ = 0;
  at::Tensor joined_, value_gradient_, score_gradient_, through_gradient_, around_gradient_;
};

class CentralNetwork {
 public:
  CentralNetwork(const CentralPlan& plan, const Parameters& parameters);

  // [T * B, outputs]
  const float* Forward(const Inputs& inputs, bool keep);
  kernels::Matrix Gradient();
  void Backward();

 private:
  const Device& device_;
  std::unique_ptr<Encoder> encoder_;
  Head head_;
  Stream weight_stream_;
  at::Tensor output_, gradient_;
};

}  // namespace reprise

#endif  // COMMON_MODEL_NETWORK_H_
