#include "learner/ppo/ppo.h"

#include <ATen/ops/from_blob.h>
#include <ATen/ops/index_select.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <limits>
#include <utility>

#include "common/kernels/portable/row_kernel.h"
#include "common/model/network.h"
#include "common/spec/algorithm.h"
#include "learner/ppo/minibatch.h"
#include "learner/update/batch_views.h"

namespace reprise {
namespace {

// One set of weights, and the agents that learn it.
struct ActorCritic {
  ActorCritic(const AlgorithmParts& parts, int index)
      : view(parts, index), network(view.plan(), parts.optimizer.online()), cutter(parts.device) {}

  NetworkView view;
  Network network;
  MinibatchCutter cutter;
  // [parts + 1, sequences, state width]: from before each sequence of the batch.
  at::Tensor states;
  // Of the minibatch.
  kernels::TapeView tape;
  const float* scores = nullptr;
  at::Tensor state, final_state;
};

// MAPPO's critic is this network's output plus the mean of the agents' value heads, so it has both the global state
// and the agents' memories.
struct CentralCritic {
  CentralCritic(const AlgorithmParts& parts, const CentralPlan& plan)
      : view(parts), network(plan, parts.optimizer.online()), cutter(parts.device), outputs(MakeColumn(parts)) {}

  CentralView view;
  CentralNetwork network;
  MinibatchCutter cutter;
  const at::Tensor outputs;
  kernels::TapeView tape;
};

class Ppo : public Algorithm {
 public:
  explicit Ppo(const AlgorithmParts& parts)
      : parts_(parts),
        config_(parts.config.ppo()),
        backend_(parts.device.backend()),
        shape_(MinibatchShape::Of(parts.config)),
        scale_count_(IsTeam(parts.plan.algorithm) ? 1 : static_cast<int>(parts.plan.networks.size())),
        scales_(reinterpret_cast<kernels::ReturnScale*>(Floats(parts.optimizer.online().values) +
                                                        parts.plan.return_scales)),
        values_(MakeColumn(parts)),
        advantages_(MakeColumn(parts)),
        returns_(MakeColumn(parts)),
        in_loss_(MakeColumn(parts, at::kByte)) {
    for (int index = 0; index < std::ssize(parts.plan.networks); ++index) {
      members_ += learners_.emplace_back(parts, index).view.members();
    }
    if (parts.plan.central) central_ = std::make_unique<CentralCritic>(parts, *parts.plan.central);
  }

  // Each scale's pooled rollouts, then the last epoch's figures for each sequence and member.
  int64_t FigureBytes() const override {
    return scale_count_ * int64_t{sizeof(kernels::RolloutFigures)} +
           SequenceCount() * int64_t{sizeof(kernels::PolicyFigures)};
  }

  void Update(const TrainingBatch& batch, kernels::StepState* state, std::byte* figures) override {
    auto* pooled = reinterpret_cast<kernels::RolloutFigures*>(figures);
    ValueRollouts(batch);
    EstimateAdvantages(batch, state, pooled);
    for (int epoch = 0; epoch < config_.epochs(); ++epoch) {
      auto* sequences = reinterpret_cast<kernels::PolicyFigures*>(pooled + scale_count_);
      for (int place = 0; place < shape_.sequences; place += shape_.minibatch_sequences) {
        const Minibatch minibatch{
            .order = {batch.tape.items, shape_.sequences, static_cast<uint64_t>(parts_.config.seed()), epoch},
            .state = state,
            .first_place = place,
            .places = std::min(shape_.minibatch_sequences, shape_.sequences - place),
            .sequence_rows = shape_.sequence_rows};
        Forward(batch, minibatch);
        Backward(batch, minibatch, pooled, sequences + int64_t{place} * members_);
        parts_.optimizer.Step(state, epoch + 1 == config_.epochs() && place + minibatch.places == shape_.sequences);
      }
    }
  }

  void Summarize(const std::byte* figures, UpdateResult& result) const override {
    const auto* pooled = reinterpret_cast<const kernels::RolloutFigures*>(figures);
    const auto total = [](const auto* all, int64_t count, auto term) {
      return std::transform_reduce(all, all + count, 0.0, std::plus<>(),
                                   [&](const auto& one) { return double{std::invoke(term, one)}; });
    };
    const auto of_rollouts = [&](auto term) { return total(pooled, scale_count_, term); };
    const auto of_sequences = [&](auto term) {
      return total(reinterpret_cast<const kernels::PolicyFigures*>(pooled + scale_count_), SequenceCount(), term);
    };
    const double fresh = of_rollouts(&kernels::RolloutFigures::rows);
    const double stale = of_rollouts(&kernels::RolloutFigures::stale_rows);
    const double errors = of_rollouts([](const kernels::RolloutFigures& one) { return one.advantages.squares; });
    const double returns = of_rollouts([](const kernels::RolloutFigures& one) { return one.returns.squares; });
    const double rows = std::max(of_sequences(&kernels::PolicyFigures::rows), 1.0);
    result.figures.insert({{"learner/entropy", of_sequences(&kernels::PolicyFigures::entropy) / rows},
                           {"learner/divergence", of_sequences(&kernels::PolicyFigures::divergence) / rows},
                           {"learner/clipped_share", of_sequences(&kernels::PolicyFigures::clipped_rows) / rows},
                           {"learner/explained_variance", returns > 0 ? 1 - errors / returns : 0},
                           {"learner/stale_share", stale / std::max(fresh + stale, 1.0)}});
  }

 private:
  int64_t SequenceCount() const { return int64_t{shape_.sequences} * members_; }
  const float* CriticOutputs() const { return Floats(central_ == nullptr ? values_ : central_->outputs); }
  float MemberShare() const { return central_ == nullptr ? 1 : 1 / static_cast<float>(members_); }

  // Runs the critic over the whole batch. On the way it works out the state that each sequence starts from.
  void ValueRollouts(const TrainingBatch& batch) {
    const int rows = shape_.sequence_rows;
    const int parts = config_.rollout_rows() / rows;
    const int64_t width = parts_.plan.StateWidth();
    for (ActorCritic& learner : learners_) {
      const kernels::TapeView tape = learner.view.Tape(batch);
      const int64_t size = tape.sequences() * width;
      float* states =
          Floats(parts_.device.Reuse(learner.states, {int64_t{parts + 1} * tape.sequences(), width}, at::kFloat));
      if (width > 0) {
        learner.states.narrow(0, 0, tape.sequences())
            .copy_(at::from_blob(const_cast<float*>(learner.view.State(batch)), {tape.sequences(), width},
                                 learner.states.options()));
      }
      for (int part = 0; part < parts; ++part) {
        // The last also has the row to bootstrap from.
        const kernels::TapeView steps = tape.Steps(part * rows, rows + (part + 1 == parts ? 1 : 0));
        Unroll(learner, batch, steps, {states + part * size, states + (part + 1) * size}, /*keep=*/false);
      }
    }
    if (central_ != nullptr) JoinValues(batch, batch.tape.WholeRows(), /*keep=*/false);
  }

  // Fills the learner's part of `values_`, and returns its features.
  const at::Tensor& Unroll(ActorCritic& learner, const TrainingBatch& batch, const kernels::TapeView& tape,
                           StatePassage state, bool keep) {
    const at::Tensor& features = learner.network.Unroll(learner.view.Read(batch, tape), state, keep);
    backend_.Run({kernels::PlaceValues{.tape = tape,
                                       .owners = learner.view.Owners(batch),
                                       .network = learner.view.index(),
                                       .outputs = learner.network.Values(features),
                                       .values = Floats(values_)}});
    return features;
  }

  void JoinValues(const TrainingBatch& batch, const kernels::TapeView& rows, bool keep) {
    central_->tape = rows;
    backend_.Run({kernels::SumMembers{.members = {batch.tape, rows, Floats(values_), /*acting=*/false},
                                      .factor = MemberShare(),
                                      .central = central_->network.Forward(central_->view.Read(batch, rows), keep),
                                      .team = Floats(central_->outputs)}});
  }

  void EstimateAdvantages(const TrainingBatch& batch, const kernels::StepState* state,
                          kernels::RolloutFigures* pooled) {
    kernels::EstimateAdvantages estimate{
        .units = UnitsOf(parts_, batch, batch.tape),
        .owners = central_ == nullptr ? learners_[0].view.Owners(batch) : kernels::Owners(),
        .scales = scales_,
        .outputs = CriticOutputs(),
        .versions = batch.Column<uint32_t>(parts_.plan.tape.version),
        .state = state,
        // A seat that seldom moves takes any number of updates to fill a rollout.
        .max_lag = parts_.plan.spec.turn_based() ? std::numeric_limits<uint32_t>::max()
                                                 : static_cast<uint32_t>(config_.max_lag_updates()),
        .discount = static_cast<float>(parts_.config.learner().discount()),
        .lambda = static_cast<float>(config_.gae_lambda()),
        .advantages = Floats(advantages_),
        .returns = Floats(returns_),
        .in_loss = in_loss_.mutable_data_ptr<uint8_t>()};
    estimate.figures = static_cast<kernels::RolloutFigures*>(
        parts_.device.Reuse(rollouts_, {estimate.rollouts(), sizeof(kernels::RolloutFigures)}, at::kByte).data_ptr());
    backend_.Run({estimate});
    backend_.Run({kernels::PoolRollouts{.rollouts = estimate.figures,
                                        .rollout_count = estimate.rollouts(),
                                        .scale_count = scale_count_,
                                        .move_scales = config_.normalize_returns(),
                                        .scales = scales_,
                                        .pooled = pooled}});
  }

  void Forward(const TrainingBatch& batch, const Minibatch& minibatch) {
    for (ActorCritic& learner : learners_) {
      learner.tape = learner.cutter.Cut(minibatch, learner.view.Tape(batch));
      const std::array<int64_t, 2> shape = {learner.tape.sequences(), parts_.plan.StateWidth()};
      const StatePassage state{.before = Floats(parts_.device.Reuse(learner.state, shape, at::kFloat)),
                               .after = Floats(parts_.device.Reuse(learner.final_state, shape, at::kFloat))};
      if (shape[1] > 0) at::index_select_out(learner.state, learner.states, 0, learner.cutter.state_rows());
      learner.scores = Floats(learner.network.Scores(Unroll(learner, batch, learner.tape, state, /*keep=*/true)));
    }
    if (central_ != nullptr) JoinValues(batch, central_->cutter.Cut(minibatch, batch.tape.WholeRows()), /*keep=*/true);
  }

  void Backward(const TrainingBatch& batch, const Minibatch& minibatch, const kernels::RolloutFigures* pooled,
                kernels::PolicyFigures* figures) {
    const kernels::Units units = UnitsOf(parts_, batch, batch.tape);
    const float row_weight = 1 / (static_cast<float>(minibatch.places) * static_cast<float>(minibatch.sequence_rows));
    kernels::CriticLoss critic{.units = units,
                               .in_loss = in_loss_.const_data_ptr<uint8_t>(),
                               .outputs = CriticOutputs(),
                               .returns = Floats(returns_),
                               .scale = scales_};
    // In a turn-based game every network passes over each row, but only one owns it.
    const auto players = static_cast<float>(std::min(members_, batch.tape.agents));
    const float value_weight = row_weight * static_cast<float>(config_.value_weight());
    for (ActorCritic& learner : learners_) {
      const int scale = central_ == nullptr ? learner.view.index() : 0;
      backend_.Run(
          {kernels::PolicyLoss{.tape = learner.tape,
                               .space = learner.view.space(),
                               .owners = learner.view.Owners(batch),
                               .network = learner.view.index(),
                               .units = units,
                               .in_loss = critic.in_loss,
                               .advantages = Floats(advantages_),
                               .pooled = config_.normalize_advantages() ? pooled + scale : nullptr,
                               .played_log_probabilities = batch.Column<float>(parts_.plan.tape.log_probability),
                               .scores = learner.scores,
                               .clip = static_cast<float>(config_.clip()),
                               .entropy_weight = static_cast<float>(config_.entropy_weight()),
                               .row_weight = row_weight / players,
                               .gradient = learner.network.ScoreGradient(),
                               .figures = std::exchange(figures, figures + learner.tape.sequences())}});
      critic.tape = learner.tape;
      critic.owners = learner.view.Owners(batch);
      critic.network = learner.view.index();
      critic.scale = scales_ + scale;
      critic.weight = value_weight / players;
      critic.gradient = learner.network.ValueGradient();
      backend_.Run({critic});
      learner.network.Backward();
    }
    if (central_ == nullptr) return;
    critic.tape = central_->tape;
    critic.is_central = true;
    critic.weight = value_weight;
    critic.gradient = central_->network.Gradient();
    backend_.Run({critic});
    central_->network.Backward();
  }

  const AlgorithmParts parts_;
  const v1::PpoConfig& config_;
  kernels::Backend& backend_;
  const MinibatchShape shape_;
  const int scale_count_;
  kernels::ReturnScale* const scales_;
  std::deque<ActorCritic> learners_;
  // Sequences of all networks in one item.
  int members_ = 0;
  std::unique_ptr<CentralCritic> central_;
  // `values_` has the value heads' outputs.
  const at::Tensor values_, advantages_, returns_, in_loss_;
  at::Tensor rollouts_;
};

}  // namespace

std::unique_ptr<Algorithm> MakePpo(const AlgorithmParts& parts) { return std::make_unique<Ppo>(parts); }

}  // namespace reprise
