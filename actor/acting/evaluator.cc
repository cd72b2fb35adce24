#include "actor/acting/evaluator.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "actor/acting/evaluation.h"
#include "actor/acting/trial.h"
#include "actor/remote/remote_pool.h"
#include "common/base/seed.h"
#include "common/base/status.h"
#include "common/model/sharing.h"

namespace reprise {
namespace {

PoolOptions EvaluationOptions(const v1::RunConfig& config, uint64_t seed) {
  const v1::EvalConfig& eval = config.eval();
  PoolOptions options{.env = config.env(),
                      .copies = std::min(eval.env_copies(), eval.episodes()),
                      .seed = DeriveSeed(seed, 0),
                      .evaluation = true};
  for (const auto& [name, value] : eval.args()) (*options.env.mutable_args())[name] = value;
  const int64_t limit = config.env().max_episode_steps();
  options.env.set_max_episode_steps(limit == 0 ? eval.max_episode_steps() : std::min(limit, eval.max_episode_steps()));
  return options;
}

}  // namespace

absl::StatusOr<Evaluator> Evaluator::Open(const v1::RunConfig& config, uint64_t seed, Watcher watcher) {
  PoolOptions options = EvaluationOptions(config, seed);
  options.render = watcher != nullptr;
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Stage> stage, Stage::Open(options, config));
  return Create(std::move(stage), seed, std::move(watcher));
}

absl::StatusOr<Evaluator> Evaluator::Borrow(const v1::RunConfig& config, uint64_t seed, RemotePool& clients) {
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<EnvironmentPool> pool, clients.Share());
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Stage> stage,
                        Stage::Create(std::move(pool), EvaluationOptions(config, seed), config));
  ABSL_ASSIGN_OR_RETURN(Evaluator evaluator, Create(std::move(stage), seed, nullptr));
  evaluator.borrowed_ = &clients;
  return evaluator;
}

absl::StatusOr<Evaluator> Evaluator::Create(std::unique_ptr<Stage> stage, uint64_t seed, Watcher watcher) {
  const v1::RunConfig& config = stage->config;
  Evaluator evaluator(config.eval(), std::move(stage), DeriveSeed(seed, 1), std::move(watcher));
  if (IsSelfPlay(config, evaluator.spec())) ABSL_RETURN_IF_ERROR(evaluator.FindOpponent());
  return evaluator;
}

absl::Status Evaluator::FindOpponent() {
  std::vector<int32_t> all(spec().agent_count());
  std::iota(all.begin(), all.end(), 0);
  for (const int32_t agent : all) {
    if (stage_->seats[agent] == Performer::kTrained) own_seats_.push_back(agent);
  }
  // With only one seat of its own, the trained side never gives that one up.
  if (own_seats_.size() == 1) std::erase(all, own_seats_[0]);
  ABSL_ASSIGN_OR_RETURN(opponent_, stage_->AddFixed(config_.opponent(), all));
  return absl::OkStatus();
}

void Evaluator::Seat(int episode, absl::Span<int32_t> seats) const {
  std::ranges::fill(seats, opponent_);
  seats[own_seats_[episode % own_seats_.size()]] = Performer::kTrained;
}

absl::StatusOr<v1::Evaluation> Evaluator::Score(absl::Span<const float> parameters, absl::FunctionRef<bool()> give_up,
                                                double seconds) {
  ABSL_RETURN_IF_ERROR(stage_->policy().Load(parameters));
  if (borrowed_ != nullptr) borrowed_->Restart(stage_->options.env.max_episode_steps());
  seed_ = DeriveSeed(seed_, 0);
  TrialOptions options{.seed = seed_, .seconds = seconds, .watcher = watcher_};
  if (!own_seats_.empty()) options.seat = [this](int episode, absl::Span<int32_t> seats) { Seat(episode, seats); };
  ABSL_ASSIGN_OR_RETURN(const std::vector<v1::Episode> episodes, PlayTrial(*stage_, options, give_up));
  v1::Evaluation evaluation = Summarize(episodes, spec(), own_seats_);
  if (!own_seats_.empty()) evaluation.set_opponent(config_.opponent());
  return evaluation;
}

}  // namespace reprise
