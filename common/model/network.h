#ifndef COMMON_MODEL_NETWORK_H_
#define COMMON_MODEL_NETWORK_H_

#include <ATen/core/Tensor.h>

#include <memory>
#include <optional>

#include "common/model/device.h"
#include "common/model/encoders.h"
#include "common/model/inputs.h"
#include "common/model/layers.h"
#include "common/model/parameters.h"
#include "common/model/plan.h"

namespace reprise {

// The model of a ModelPlan, for actors (one step) and the learner (a window) alike. The rules of layers.h hold.
class Network {
 public:
  // Both must outlive the network.
  Network(const ModelPlan& plan, const Parameters& parameters);

  // The encoders and the core: [T * B, width]. Backward may follow only if `keep`.
  const at::Tensor& Unroll(const Inputs& inputs, StatePassage state, bool keep);
  // [N, width] -> fp32 [N, 1] and [N, actions].
  const at::Tensor& Value(const at::Tensor& features) { return value_.Forward(features); }
  const at::Tensor& Advantage(const at::Tensor& features) { return advantage_.Forward(features); }

  // After Unroll, and both heads on all its rows. Fills Parameters::gradients.
  void Backward(const at::Tensor& value_gradient, const at::Tensor& advantage_gradient);

 private:
  struct Head {
    Head(const Parameters& parameters, const ModelPlan::Head& plan)
        : hidden(parameters, plan.hidden, Dense::kHidden), output(parameters, plan.output, Dense::kOutput) {}

    const at::Tensor& Forward(const at::Tensor& x) { return output.Forward(hidden.Forward(x)); }
    const at::Tensor& Backward(const at::Tensor& dy, Stream& side) {
      return hidden.Backward(output.Backward(dy, side), side);
    }

    Dense hidden;
    Dense output;
  };

  std::unique_ptr<Encoder> encoder_;
  std::optional<RecurrentCore> core_;
  Head value_;
  Head advantage_;
  Stream value_stream_;
  Stream weight_stream_;
};

}  // namespace reprise

#endif  // COMMON_MODEL_NETWORK_H_
