#include "learner/r2d2/r2d2.h"

#include "common/kernels/portable/row_kernel.h"
#include "common/model/network.h"

namespace reprise {
namespace {

class R2d2 : public Algorithm {
 public:
  explicit R2d2(const AlgorithmParts& parts)
      : config_(parts.config.learner()),
        plan_(parts.plan),
        device_(parts.online.device),
        burn_in_(parts.config.replay().burn_in_rows()),
        online_(parts.plan, parts.online),
        target_(parts.plan, parts.target),
        target_stream_(device_),
        value_stream_(device_) {}

  void ComputeGradients(const TrainingBatch& batch, kernels::ItemLoss* losses) override {
    const Inputs trained = batch.inputs.Steps(burn_in_, batch.inputs.tape.steps - burn_in_);
    const int64_t rows = trained.tape.size();
    const int actions = plan_.spec.action_count();
    const auto state_buffer = [&](at::Tensor& buffer) {
      return device_.Reuse(buffer, {trained.tape.sequences(), plan_.StateWidth()}, at::kFloat)
          .mutable_data_ptr<float>();
    };

    kernels::DuelingHeads target{};
    const StatePassage target_state{.before = batch.state, .after = state_buffer(target_final_)};
    target_stream_.Fork([&] {
      const at::Tensor& all = target_.Unroll(plan_.core ? batch.inputs : trained, target_state, /*keep=*/false);
      const at::Tensor features = all.narrow(0, all.size(0) - rows, rows);
      target = {.value = target_.Value(features).const_data_ptr<float>(),
                .advantage = target_.Advantage(features).const_data_ptr<float>()};
    });

    const float* state = batch.state;
    if (plan_.core && burn_in_ > 0) {
      float* warm = state_buffer(warm_);
      online_.Unroll(batch.inputs.Steps(0, burn_in_), {.before = state, .after = warm}, /*keep=*/false);
      state = warm;
    }
    const at::Tensor& features =
        online_.Unroll(trained, {.before = state, .after = state_buffer(final_)}, /*keep=*/true);
    kernels::DuelingHeads online{};
    value_stream_.Fork([&] { online.value = online_.Value(features).const_data_ptr<float>(); });
    online.advantage = online_.Advantage(features).const_data_ptr<float>();
    value_stream_.Join();
    target_stream_.Join();

    device_.backend().Run({kernels::TdLoss{
        .tape = trained.tape,
        .actions = actions,
        .online = online,
        .target = target,
        .weights = batch.weights,
        .reward_scale = batch.reward_scale,
        .discount = static_cast<float>(config_.discount()),
        .return_steps = config_.return_steps(),
        .double_q = config_.double_q(),
        .rescale = config_.value_rescaling(),
        .priority_max_share = static_cast<float>(config_.priority_max_share()),
        .value_gradient = AsMatrix(device_.Reuse(value_gradient_, {rows, 1}, device_.compute_type())),
        .advantage_gradient = AsMatrix(device_.Reuse(advantage_gradient_, {rows, actions}, device_.compute_type())),
        .losses = losses}});
    online_.Backward(value_gradient_, advantage_gradient_);
  }

 private:
  const v1::LearnerConfig& config_;
  const ModelPlan& plan_;
  const Device& device_;
  const int burn_in_;
  Network online_;
  Network target_;
  Stream target_stream_;
  Stream value_stream_;
  at::Tensor warm_, final_, target_final_, value_gradient_, advantage_gradient_;
};

}  // namespace

std::unique_ptr<Algorithm> MakeR2d2(const AlgorithmParts& parts) { return std::make_unique<R2d2>(parts); }

}  // namespace reprise
