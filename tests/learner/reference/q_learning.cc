#include <ATen/ops/elu.h>
#include <ATen/ops/huber_loss.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros_like.h>

#include <cmath>

#include "tests/learner/reference/algorithms.h"

namespace reprise::reference {
namespace {

double Squash(double x) { return std::copysign(std::sqrt(std::abs(x) + 1) - 1, x) + 1e-3 * x; }
double Unsquash(double y) {
  return std::copysign(std::pow((std::sqrt(1 + 4e-3 * (std::abs(y) + 1.001)) - 1) / 2e-3, 2) - 1, y);
}

class QLearning {
 public:
  explicit QLearning(const Task& task)
      : task_(task),
        config_(task.config.learner()),
        window_(WindowShape::Of(task.config)),
        from_(window_.history + window_.burn_in),
        steps_(window_.rows - from_) {}

  at::Tensor Loss(const Model& online, Result& result) const {
    const Model target(task_.plan, task_.target, task_.batch);
    std::vector<at::Tensor> taken(task_.plan.tape.slots, at::zeros_like(Rows(task_.batch.acts).select(2, 0)));
    std::vector<at::Tensor> best = taken;
    for (const Seat& seat : task_.batch.seats) {
      const auto [q, q_target] = SeatValues(seat, Unroll(online, seat), Unroll(target, seat));
      taken[seat.slot] = taken[seat.slot] + q * seat.owned;
      best[seat.slot] = best[seat.slot] + q_target * seat.owned;
    }
    // A DQN transition always has its whole return.
    const int64_t rows = steps_ - (task_.plan.algorithm == v1::ALGORITHM_DQN ? config_.return_steps() : 1);
    const at::Tensor counted = Rows(task_.units.acts).narrow(0, 0, rows);
    const at::Tensor q = Mix(online, at::stack(taken, 2) * Rows(task_.batch.acts)).narrow(0, 0, rows) * counted;
    const at::Tensor next = Mix(target, at::stack(best, 2) * Rows(task_.batch.bootstraps));
    const at::Tensor targets = Targets(next).narrow(0, 0, rows) * counted;
    const at::Tensor losses = config_.loss() == v1::LOSS_HUBER
                                  ? at::huber_loss(q, targets, at::Reduction::None, config_.huber_delta())
                                  : (targets - q).square() / 2;

    const at::Tensor size = (targets - q).abs();
    const double share = config_.priority_max_share();
    result.priorities =
        ToVector(share * size.amax({0, 2}) + (1 - share) * size.sum(2).sum(0) / counted.sum(2).sum(0).clamp_min(1));
    const auto mean = [&](const at::Tensor& x) { return (x.sum() / counted.sum()).item<double>(); };
    result.figures.insert(
        {{"learner/loss", mean(losses)}, {"learner/squared_error", mean(size.square())}, {"learner/q", mean(q)}});
    return (losses * task_.batch.weights.view({1, -1, 1})).mean();
  }

 private:
  at::Tensor Rows(const at::Tensor& column) const { return column.narrow(0, from_, steps_); }

  // No gradient flows into the burn-in.
  Outputs Unroll(const Model& model, const Seat& seat) const {
    at::Tensor state = task_.batch.states.select(1, seat.slot);
    if (window_.burn_in > 0) model.Unroll(seat, window_.history, window_.burn_in, state);
    state = state.detach();
    return model.Unroll(seat, from_, steps_, state);
  }

  // Of the action taken, and the target network's of the best legal one.
  std::pair<at::Tensor, at::Tensor> SeatValues(const Seat& seat, const Outputs& online, const Outputs& target) const {
    const bool dueling = online.values.defined();
    const at::Tensor legal = Rows(task_.batch.columns[kLegalColumn]).select(2, seat.slot);
    const at::Tensor actions = Rows(task_.batch.columns[kActionColumn]).select(2, seat.slot).to(at::kLong);
    at::Tensor taken = dueling ? online.values : at::zeros_like(legal.select(2, 0));
    at::Tensor best = dueling ? target.values : taken;
    int64_t word = 0;
    int64_t offset = 0;
    for (const int count : task_.plan.networks[seat.network].actions.choices()) {
      const auto part = [&](const Outputs& outputs) {
        const at::Tensor scores = outputs.scores.narrow(2, offset, count);
        return dueling ? scores - scores.mean(2, true) : scores;
      };
      const at::Tensor chooser =
          part(config_.double_q() ? online : target).masked_fill(legal.narrow(2, offset, count) == 0, -INFINITY);
      taken = taken + part(online).gather(2, actions.narrow(2, word++, 1).clamp_max(count - 1)).squeeze(2);
      best = best + part(target).gather(2, chooser.argmax(2, true)).squeeze(2);
      offset += count;
    }
    return {taken, best};
  }

  // [steps, items, slots] -> [steps, items, units]
  at::Tensor Mix(const Model& model, const at::Tensor& values) const {
    if (task_.plan.algorithm == v1::ALGORITHM_VDN) return values.sum(2, true);
    if (task_.plan.algorithm != v1::ALGORITHM_QMIX) return values;
    const int64_t width = task_.plan.config.mixer_width();
    const std::vector<at::Tensor> weights =
        model.Central("mixer", from_, steps_).split_with_sizes({values.size(2) * width, width, width, 1}, 2);
    const at::Tensor hidden =
        at::elu(values.unsqueeze(2).matmul(weights[0].abs().unflatten(2, {-1, width})).squeeze(2) + weights[1]);
    return (hidden * weights[2].abs()).sum(2, true) + weights[3];
  }

  at::Tensor Targets(const at::Tensor& next_values) const {
    const at::Tensor next = next_values.flatten(1), acts = Rows(task_.units.acts).flatten(1);
    const at::Tensor bootstraps = Rows(task_.units.bootstraps).flatten(1),
                     rewards = Rows(task_.units.rewards).flatten(1);
    const at::Tensor targets = at::zeros_like(rewards);
    for (int64_t t = 0; t + 1 < steps_; ++t) {
      for (int64_t b = 0; b < targets.size(1); ++b) {
        const auto at = [b](const at::Tensor& x, int64_t step) -> double& { return x.accessor<double, 2>()[step][b]; };
        int64_t end = t + 1;
        while (end < t + config_.return_steps() && end + 1 < steps_ && at(acts, end) != 0) ++end;
        double value = at(bootstraps, end) * at(next, end);
        if (config_.value_rescaling()) value = Unsquash(value);
        while (end-- > t) value = at(rewards, end) + config_.discount() * value;
        at(targets, t) = config_.value_rescaling() ? Squash(value) : value;
      }
    }
    return targets.view_as(next_values);
  }

  const Task& task_;
  const v1::LearnerConfig& config_;
  const WindowShape window_;
  const int64_t from_;
  const int64_t steps_;
};

}  // namespace

void LearnActionValues(const Task& task, Result& result) {
  task.descend([&](const Model& model) { return QLearning(task).Loss(model, result); });
}

}  // namespace reprise::reference
