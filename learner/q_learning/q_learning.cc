#include "learner/q_learning/q_learning.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>

#include "common/kernels/portable/row_kernel.h"
#include "common/model/network.h"
#include "learner/q_learning/mixer.h"
#include "learner/update/batch_views.h"

namespace reprise {
namespace {

// One set of weights, online and target, and the agents that learn it.
class QNetwork {
 public:
  QNetwork(const AlgorithmParts& parts, int index)
      : device_(parts.device),
        burn_in_(WindowShape::Of(parts.config).burn_in),
        double_q_(parts.config.learner().double_q()),
        state_width_(parts.plan.StateWidth()),
        view_(parts, index),
        online_(view_.plan(), parts.optimizer.online()),
        target_(view_.plan(), parts.optimizer.target()),
        target_stream_(device_),
        value_stream_(device_) {}

  // Fills its agents' part of both columns, after the burn-in.
  void Forward(const TrainingBatch& batch, float* taken, float* best) {
    const Inputs& inputs = view_.Read(batch, view_.Tape(batch));
    const Inputs trained = inputs.Steps(burn_in_, inputs.tape.steps - burn_in_);
    const int64_t rows = trained.tape.size();
    const auto state_buffer = [&](at::Tensor& buffer) {
      return Floats(device_.Reuse(buffer, {trained.tape.sequences(), state_width_}, at::kFloat));
    };
    const float* state = view_.State(batch);

    kernels::QHeads target;
    const StatePassage target_state{.before = state, .after = state_buffer(target_final_)};
    target_stream_.Fork([&] {
      const at::Tensor& all = target_.Unroll(state_width_ > 0 ? inputs : trained, target_state, /*keep=*/false);
      const at::Tensor features = all.narrow(0, all.size(0) - rows, rows);
      target = {.value = target_.Values(features), .advantage = Floats(target_.Scores(features))};
    });

    if (state_width_ > 0 && burn_in_ > 0) {
      float* warm = state_buffer(warm_);
      online_.Warm(inputs.Steps(0, burn_in_), {.before = state, .after = warm});
      state = warm;
    }
    const at::Tensor& features =
        online_.Unroll(trained, {.before = state, .after = state_buffer(final_)}, /*keep=*/true);
    kernels::QHeads online;
    value_stream_.Fork([&] { online.value = online_.Values(features); });
    online.advantage = Floats(online_.Scores(features));
    value_stream_.Join();
    target_stream_.Join();

    device_.backend().Run({kernels::ActionValues{.tape = trained.tape,
                                                 .space = view_.space(),
                                                 .owners = view_.Owners(batch),
                                                 .network = view_.index(),
                                                 .online = online,
                                                 .target = target,
                                                 .double_q = double_q_,
                                                 .taken = taken,
                                                 .best = best}});
  }

  // From the gradient of each of `units`' value.
  void Backward(const TrainingBatch& batch, const kernels::Units& units, const float* gradient) {
    device_.backend().Run({kernels::ActionValueGradient{.tape = view_.Tape(batch).Steps(burn_in_, units.tape.steps),
                                                        .space = view_.space(),
                                                        .owners = view_.Owners(batch),
                                                        .network = view_.index(),
                                                        .units = units,
                                                        .gradient = gradient,
                                                        .value_gradient = online_.ValueGradient(),
                                                        .advantage_gradient = online_.ScoreGradient()}});
    online_.Backward();
  }

 private:
  const Device& device_;
  const int burn_in_;
  const bool double_q_;
  const int64_t state_width_;
  NetworkView view_;
  Network online_;
  Network target_;
  Stream target_stream_;
  Stream value_stream_;
  at::Tensor warm_, final_, target_final_;
};

class QLearning : public Algorithm {
 public:
  explicit QLearning(const AlgorithmParts& parts)
      : parts_(parts),
        window_(WindowShape::Of(parts.config)),
        items_(BatchItems(parts.config)),
        mixer_(Mixer::Create(parts)),
        taken_(MakeColumn(parts)),
        best_(MakeColumn(parts)),
        gradient_(MakeColumn(parts)) {
    for (int index = 0; index < std::ssize(parts.plan.networks); ++index) networks_.emplace_back(parts, index);
  }

  int64_t FigureBytes() const override { return items_ * int64_t{sizeof(kernels::ItemLoss)}; }

  void Update(const TrainingBatch& batch, kernels::StepState* state, std::byte* figures) override {
    const v1::LearnerConfig& config = parts_.config.learner();
    const kernels::TapeView trained = batch.tape.Steps(window_.burn_in, batch.tape.steps - window_.burn_in);
    kernels::Units units = UnitsOf(parts_, batch, trained);

    for (QNetwork& network : networks_) network.Forward(batch, Floats(taken_), Floats(best_));
    Mixer::Values values{Floats(taken_), Floats(best_)};
    if (mixer_ != nullptr) values = mixer_->Forward(batch, trained, values);

    parts_.device.backend().Run({kernels::TdLoss{
        .units = units,
        .loss_steps = window_.loss_rows(),
        .taken = values.taken,
        .best = values.best,
        .weights = batch.weights,
        .discount = static_cast<float>(config.discount()),
        .return_steps = config.return_steps(),
        .rescale = config.value_rescaling(),
        .huber_delta = config.loss() == v1::LOSS_HUBER ? static_cast<float>(config.huber_delta()) : INFINITY,
        .priority_max_share = static_cast<float>(config.priority_max_share()),
        .gradient = Floats(gradient_),
        .losses = reinterpret_cast<kernels::ItemLoss*>(figures)}});

    Mixer::Gradient gradient{.data = Floats(gradient_), .per_slot = true};
    if (mixer_ != nullptr) gradient = mixer_->Backward(gradient.data);
    if (gradient.per_slot) units.members = 1;
    for (QNetwork& network : networks_) network.Backward(batch, units, gradient.data);
    parts_.optimizer.Step(state, /*ends_update=*/true);
  }

  void Summarize(const std::byte* figures, UpdateResult& result) const override {
    double rows = 0;
    double loss = 0;
    double squared_error = 0;
    double q = 0;
    result.priorities.reserve(items_);
    for (const kernels::ItemLoss& item : absl::MakeSpan(reinterpret_cast<const kernels::ItemLoss*>(figures), items_)) {
      result.priorities.push_back(item.priority);
      rows += item.rows;
      loss += item.loss;
      squared_error += item.squared_error;
      q += item.q;
    }
    rows = std::max(rows, 1.0);
    result.figures.insert(
        {{"learner/loss", loss / rows}, {"learner/squared_error", squared_error / rows}, {"learner/q", q / rows}});
  }

 private:
  const AlgorithmParts parts_;
  const WindowShape window_;
  const int items_;
  std::deque<QNetwork> networks_;
  const std::unique_ptr<Mixer> mixer_;
  const at::Tensor taken_, best_, gradient_;
};

}  // namespace

std::unique_ptr<Algorithm> MakeQLearning(const AlgorithmParts& parts) { return std::make_unique<QLearning>(parts); }

}  // namespace reprise
