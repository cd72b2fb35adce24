#include "learner/q_learning/mixer.h"

#include "common/kernels/portable/row_kernel.h"
#include "common/model/network.h"
#include "learner/update/batch_views.h"

namespace reprise {
namespace {

class Vdn : public Mixer {
 public:
  explicit Vdn(const AlgorithmParts& parts)
      : backend_(parts.device.backend()), taken_(MakeColumn(parts)), best_(MakeColumn(parts)) {}

  Values Forward(const TrainingBatch& /*batch*/, const kernels::TapeView& tape, Values agents) override {
    backend_.Run(
        {kernels::SumMembers{{tape, tape.WholeRows(), agents.taken, /*acting=*/true}, 1, nullptr, Floats(taken_)}});
    backend_.Run(
        {kernels::SumMembers{{tape, tape.WholeRows(), agents.best, /*acting=*/false}, 1, nullptr, Floats(best_)}});
    return {Floats(taken_), Floats(best_)};
  }

  Gradient Backward(const float* gradient) override { return {.data = gradient, .per_slot = false}; }

 private:
  kernels::Backend& backend_;
  const at::Tensor taken_, best_;
};

class Qmix : public Mixer {
 public:
  Qmix(const AlgorithmParts& parts, const CentralPlan& plan)
      : device_(parts.device),
        width_(parts.plan.config.mixer_width()),
        view_(parts),
        online_(plan, parts.optimizer.online()),
        target_(plan, parts.optimizer.target()),
        taken_(MakeColumn(parts)),
        best_(MakeColumn(parts)),
        gradient_(MakeColumn(parts)) {}

  Values Forward(const TrainingBatch& batch, const kernels::TapeView& tape, Values agents) override {
    const Inputs& inputs = view_.Read(batch, tape.WholeRows());
    float* hidden = Floats(device_.Reuse(hidden_, {inputs.tape.size(), width_}, at::kFloat));
    device_.backend().Run({kernels::Mix{.members = {tape, tape.WholeRows(), agents.best, /*acting=*/false},
                                        .weights = {target_.Forward(inputs, /*keep=*/false), tape.agents, width_},
                                        .hidden = hidden,
                                        .team = Floats(best_)}});
    mix_ = {.members = {tape, tape.WholeRows(), agents.taken, /*acting=*/true},
            .weights = {online_.Forward(inputs, /*keep=*/true), tape.agents, width_},
            .hidden = hidden,
            .team = Floats(taken_)};
    device_.backend().Run({mix_});
    return {Floats(taken_), Floats(best_)};
  }

  Gradient Backward(const float* gradient) override {
    device_.backend().Run({kernels::MixGradient{.members = mix_.members,
                                                .weights = mix_.weights,
                                                .hidden = mix_.hidden,
                                                .team_gradient = gradient,
                                                .member_gradient = Floats(gradient_),
                                                .weight_gradient = online_.Gradient()}});
    online_.Backward();
    return {.data = Floats(gradient_), .per_slot = true};
  }

 private:
  const Device& device_;
  const int width_;
  CentralView view_;
  CentralNetwork online_;
  CentralNetwork target_;
  const at::Tensor taken_, best_, gradient_;
  at::Tensor hidden_;
  kernels::Mix mix_{};
};

}  // namespace

std::unique_ptr<Mixer> Mixer::Create(const AlgorithmParts& parts) {
  if (parts.plan.central) return std::make_unique<Qmix>(parts, *parts.plan.central);
  return parts.plan.algorithm == v1::ALGORITHM_VDN ? std::make_unique<Vdn>(parts) : nullptr;
}

}  // namespace reprise
