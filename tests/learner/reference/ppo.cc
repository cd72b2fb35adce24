#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>
#include <ATen/ops/zeros_like.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "common/kernels/portable/shuffle.h"
#include "common/spec/agents.h"
#include "tests/learner/reference/algorithms.h"

namespace reprise::reference {
namespace {

double Sum(const at::Tensor& x) { return x.sum().item<double>(); }

struct Spread {
  // Of `x` where `mask` is 1.
  Spread(const at::Tensor& x, const at::Tensor& mask)
      : mean(Sum(x * mask) / Sum(mask)), variance(Sum((x - mean).square() * mask) / Sum(mask)) {}

  double mean;
  double variance;
};

// Tensors are [rows, items, units] unless they say otherwise.
class Ppo {
 public:
  Ppo(const Task& task, Result& result)
      : task_(task),
        config_(task.config.ppo()),
        batch_(task.batch),
        result_(result),
        is_team_(task.plan.algorithm == v1::ALGORITHM_MAPPO),
        from_(WindowShape::Of(task.config).history),
        rows_(config_.rollout_rows()),
        length_(config_.sequence_rows() > 0 ? config_.sequence_rows() : rows_),
        frozen_(task.plan, task.online, batch_),
        scales_(frozen_.Get("returns.scale")),
        owned_(scales_.size(0), at::zeros_like(task.units.acts[0])) {
    for (at::Tensor& owned : owned_) owned = owned.clone();
    for (const Seat& seat : batch_.seats) {
      owned_[is_team_ ? 0 : seat.network].select(1, UnitOf(seat)).add_(seat.owned).clamp_max_(1);
    }
  }

  void Learn() {
    EstimateAdvantages(ValueRollouts());
    Normalize();
    const auto items = static_cast<int>(batch_.weights.size(0));
    const int sequences = items * rows_ / length_;
    const int size = config_.minibatch_sequences() > 0 ? config_.minibatch_sequences() : (sequences + 3) / 4;
    for (int epoch = 0; epoch < config_.epochs(); ++epoch) {
      const kernels::SequenceOrder order{items, sequences, static_cast<uint64_t>(task_.config.seed()), epoch};
      sums_.clear();
      for (int first = 0; first < sequences; first += size) {
        const at::Tensor picked = at::zeros({rows_, items}, at::kDouble);
        for (int place = first; place < std::min(first + size, sequences); ++place) {
          const auto [item, part] = order.At(place, task_.updates);
          picked.select(1, item).narrow(0, int64_t{part} * length_, length_).fill_(1);
        }
        task_.descend([&](const Model& model) { return Loss(model, picked); });
      }
    }
    for (const std::string_view name : {"learner/entropy", "learner/divergence", "learner/clipped_share"}) {
      result_.figures[name] = sums_[name] / sums_["rows"];
    }
  }

 private:
  at::Tensor Rows(const at::Tensor& column, int more = 0) const { return column.narrow(0, from_, rows_ + more); }
  int UnitOf(const Seat& seat) const { return is_team_ ? 0 : seat.slot; }

  // From each seat's value head to the critic's outputs.
  at::Tensor Critic(const Model& model, const std::vector<at::Tensor>& heads) const {
    const int64_t rows = heads[0].size(0);
    std::vector<at::Tensor> slots(task_.plan.tape.slots, at::zeros_like(heads[0]));
    for (size_t i = 0; i < heads.size(); ++i) {
      slots[batch_.seats[i].slot] = slots[batch_.seats[i].slot] + heads[i] * batch_.seats[i].owned;
    }
    const at::Tensor values = at::stack(slots, 2) * batch_.bootstraps.narrow(0, from_, rows);
    return is_team_ ? values.sum(2, true) / std::ssize(heads) + model.Central("value", from_, rows) : values;
  }

  // Each unit's mean and deviation of returns: [items, units].
  std::pair<at::Tensor, at::Tensor> ReturnScales() const {
    at::Tensor mean = at::zeros_like(owned_[0]);
    at::Tensor deviation = mean + 1;
    for (int64_t i = 0; i < scales_.size(0); ++i) {
      if (scales_[i][2].item<double>() == 0) continue;
      mean = mean + owned_[i] * scales_[i][0];
      deviation = deviation + owned_[i] * (scales_[i][1] - 1);
    }
    return {mean, deviation};
  }

  // With the row to bootstrap from. Sequences will start from the states that the update's first weights give.
  at::Tensor ValueRollouts() {
    std::vector<at::Tensor> heads;
    for (const Seat& seat : batch_.seats) {
      at::Tensor state = batch_.states.select(1, seat.slot);
      std::vector<at::Tensor> values;
      starts_.emplace_back();
      for (int row = 0; row <= rows_; ++row) {
        starts_.back().push_back(state);
        values.push_back(frozen_.Unroll(seat, from_ + row, 1, state).values);
      }
      heads.push_back(at::cat(values));
    }
    const auto [mean, deviation] = ReturnScales();
    return Critic(frozen_, heads) * deviation + mean;
  }

  // As the sum of discounted errors, for as long as the unit goes on acting.
  void EstimateAdvantages(const at::Tensor& values) {
    const double discount = task_.config.learner().discount();
    const at::Tensor acts = Rows(task_.units.acts);
    const at::Tensor errors = Rows(task_.units.rewards) - values.narrow(0, 0, rows_) +
                              discount * (values * Rows(task_.units.bootstraps, 1)).narrow(0, 1, rows_);
    advantages_ = at::zeros_like(errors);
    for (int row = 0; row < rows_; ++row) {
      at::Tensor factor = acts[row];
      for (int later = row; later < rows_; ++later) {
        factor = factor * acts[later];
        advantages_[row] += factor * errors[later];
        factor = factor * (discount * config_.gae_lambda());
      }
    }
    returns_ = advantages_ + values.narrow(0, 0, rows_);
    const at::Tensor versions = Rows(batch_.columns[task_.plan.tape.version]).narrow(2, 0, acts.size(2));
    counted_ = task_.plan.spec.turn_based() ? acts : acts * (task_.updates - versions).le(config_.max_lag_updates());
    result_.figures["learner/stale_share"] = 1 - Sum(counted_) / Sum(acts);
  }

  // Each network, or the team, has statistics of its own. Those of returns are moving averages.
  void Normalize() {
    double unexplained = 0;
    double total = 0;
    for (int64_t i = 0; i < scales_.size(0); ++i) {
      const at::Tensor mask = counted_ * owned_[i];
      const Spread advantages(advantages_, mask);
      const Spread returns(returns_, mask);
      unexplained += advantages.variance * Sum(mask);
      total += returns.variance * Sum(mask);
      if (config_.normalize_advantages()) {
        advantages_ = advantages_.lerp((advantages_ - advantages.mean) / std::sqrt(advantages.variance), mask);
      }
      if (!config_.normalize_returns()) continue;
      auto* scale = scales_[i].data_ptr<double>();
      const double rate = std::max(1 / ++scale[2], 0.02);
      const double square =
          std::lerp(scale[0] * scale[0] + scale[1] * scale[1], returns.mean * returns.mean + returns.variance, rate);
      scale[0] = std::lerp(scale[0], returns.mean, rate);
      scale[1] = std::sqrt(square - scale[0] * scale[0]);
    }
    result_.figures["learner/explained_variance"] = 1 - unexplained / total;
    const auto [mean, deviation] = ReturnScales();
    returns_ = (returns_ - mean) / deviation;
  }

  // The action's log-probability and the policy's entropy: [rows, items].
  std::pair<at::Tensor, at::Tensor> Judge(const Seat& seat, const at::Tensor& scores) const {
    const v1::ActionSpec& spec = task_.plan.networks[seat.network].actions;
    const at::Tensor actions = Rows(batch_.columns[kActionColumn]).select(2, seat.slot);
    if (IsBox(spec)) {
      const std::vector<at::Tensor> halves = scores.chunk(2, 2);
      const at::Tensor variance = (2 * (halves[1] - 0.5).clamp(-5, 1)).exp();
      const at::Tensor gap = actions.narrow(2, 0, spec.lows_size()) - halves[0];
      const at::Tensor log_area = (2 * std::numbers::pi * variance).log() / 2;
      return {(-gap.square() / (2 * variance) - log_area).sum(2), (log_area + 0.5).sum(2)};
    }
    const at::Tensor legal = Rows(batch_.columns[kLegalColumn]).select(2, seat.slot);
    at::Tensor log_probability = at::zeros_like(scores.select(2, 0));
    at::Tensor entropy = log_probability;
    int64_t word = 0;
    int64_t offset = 0;
    for (const int count : spec.choices()) {
      const at::Tensor logs =
          scores.narrow(2, offset, count).masked_fill(legal.narrow(2, offset, count) == 0, -1e30).log_softmax(2);
      const at::Tensor chosen = actions.narrow(2, word++, 1).clamp_max(count - 1).to(at::kLong);
      log_probability = log_probability + logs.gather(2, chosen).squeeze(2);
      entropy = entropy - (logs.exp() * logs).sum(2);
      offset += count;
    }
    return {log_probability, entropy};
  }

  // `picked` is [rows, items], and 1 in the minibatch.
  at::Tensor Loss(const Model& model, const at::Tensor& picked) {
    const double clip = config_.clip();
    const int64_t players = task_.plan.spec.turn_based() ? 1 : std::ssize(batch_.seats);
    at::Tensor loss = at::zeros({}, at::kDouble);
    std::vector<at::Tensor> heads;
    for (size_t i = 0; i < batch_.seats.size(); ++i) {
      const Seat& seat = batch_.seats[i];
      std::vector<at::Tensor> scores, values;
      for (int row = 0; row < rows_; row += length_) {
        at::Tensor state = starts_[i][row];
        const Outputs outputs = model.Unroll(seat, from_ + row, length_, state);
        scores.push_back(outputs.scores);
        values.push_back(outputs.values);
      }
      heads.push_back(at::cat(values));
      const at::Tensor mask =
          picked * seat.owned * counted_.select(2, UnitOf(seat)) * Rows(batch_.acts).select(2, seat.slot);
      const auto [log_probability, entropy] = Judge(seat, at::cat(scores));
      const at::Tensor played = Rows(batch_.columns[task_.plan.tape.log_probability]).select(2, seat.slot);
      const at::Tensor ratio = ((log_probability - played) * mask).exp();
      const at::Tensor advantage = advantages_.select(2, UnitOf(seat));
      const at::Tensor gain = (ratio * advantage).minimum(ratio.clamp(1 - clip, 1 + clip) * advantage);
      loss = loss - (mask * (gain + config_.entropy_weight() * entropy)).sum() / players;
      sums_["rows"] += Sum(mask);
      sums_["learner/entropy"] += Sum(mask * entropy);
      sums_["learner/divergence"] += Sum(ratio - 1 - ratio.log());
      sums_["learner/clipped_share"] += Sum(gain < ratio * advantage);
    }
    const at::Tensor squares = (Critic(model, heads) - returns_).square() * counted_ * picked.unsqueeze(2);
    return (loss + config_.value_weight() * squares.sum() / (is_team_ ? 1 : players)) / picked.sum();
  }

  const Task& task_;
  const v1::PpoConfig& config_;
  const Batch& batch_;
  Result& result_;
  const bool is_team_;
  const int from_;
  const int rows_;
  const int length_;
  const Model frozen_;
  // [scales, 3]: mean, deviation and batches seen. For each, [items, units] that are 1 where it applies.
  const at::Tensor scales_;
  std::vector<at::Tensor> owned_;
  // For each seat, the state before each row.
  std::vector<std::vector<at::Tensor>> starts_;
  at::Tensor advantages_, returns_, counted_;
  // Over the latest epoch.
  std::map<std::string_view, double> sums_;
};

}  // namespace

void LearnPolicy(const Task& task, Result& result) { Ppo(task, result).Learn(); }

}  // namespace reprise::reference
