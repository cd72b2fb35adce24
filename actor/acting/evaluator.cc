#include "actor/acting/evaluator.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "actor/acting/evaluation.h"
#include "actor/acting/player.h"
#include "common/base/clock.h"
#include "common/base/seed.h"
#include "common/base/status.h"
#include "common/model/sharing.h"

namespace reprise {

absl::StatusOr<Evaluator> Evaluator::Open(const v1::RunConfig& config, uint64_t seed, Watcher watcher) {
  const v1::EvalConfig& eval = config.eval();
  if (config.env().name() == "remote") {
    return absl::UnimplementedError("remote environments cannot be evaluated: use the training episodes' returns");
  }
  PoolOptions options{.env = config.env(),
                      .copies = std::min(eval.env_copies(), eval.episodes()),
                      .seed = DeriveSeed(seed, 0),
                      .evaluation = true,
                      .render = watcher != nullptr};
  for (const auto& [name, value] : eval.args()) (*options.env.mutable_args())[name] = value;
  const int64_t limit = config.env().max_episode_steps();
  options.env.set_max_episode_steps(limit == 0 ? eval.max_episode_steps() : std::min(limit, eval.max_episode_steps()));
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Stage> stage, Stage::Open(options, config));
  Evaluator evaluator(eval, std::move(stage), DeriveSeed(seed, 1), std::move(watcher));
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
  double hurry_time = SteadySeconds() + seconds;
  ABSL_RETURN_IF_ERROR(stage_->policy().Load(parameters));
  EnvironmentPool& pool = *stage_->pool;
  seed_ = DeriveSeed(seed_, 0);

  // Copy c of N plays episodes c, c + N, and so on.
  const int copies = stage_->options.copies;
  std::vector<v1::Episode> episodes(config_.episodes());
  std::vector<int> played(copies);
  const auto next_episode = [&](int copy) { return copy + played[copy] * copies; };
  std::map<int, std::unique_ptr<Player>> players;
  for (int playing = pool.group_count(); playing > 0;) {
    if (give_up()) return absl::CancelledError("the evaluation was stopped");
    ABSL_ASSIGN_OR_RETURN(const std::optional<Arrival> arrival, pool.Next(absl::Milliseconds(50), std::nullopt));
    if (!arrival) continue;
    if (SteadySeconds() > hurry_time) {
      episodes.resize(std::min<size_t>(episodes.size(), int64_t{copies} * (std::ranges::min(played) + 1)));
      hurry_time = std::numeric_limits<double>::infinity();
    }
    if (!players.contains(arrival->group)) {
      PlayerOptions options{.epsilons = std::vector(arrival->copies, config_.epsilon()),
                            .seed = DeriveSeed(seed_, 1 + arrival->group)};
      if (!own_seats_.empty()) {
        options.seat = [&, first = arrival->first_copy](int index, absl::Span<int32_t> seats) {
          Seat(next_episode(first + index), seats);
        };
      }
      ABSL_ASSIGN_OR_RETURN(players[arrival->group], Player::Create(*stage_, std::move(options)));
    }
    if (watcher_ && arrival->first_copy == 0 && played[0] == 0) ABSL_RETURN_IF_ERROR(watcher_(*arrival->step));
    Player& player = *players.at(arrival->group);
    player.Observe(*arrival->step, [&](int index, v1::Episode episode) {
      const int copy = arrival->first_copy + index;
      if (next_episode(copy) >= std::ssize(episodes)) return;
      episodes[next_episode(copy)] = std::move(episode);
      ++played[copy];
    });
    bool is_done = true;
    for (int index = 0; index < arrival->copies; ++index) {
      is_done &= next_episode(arrival->first_copy + index) >= std::ssize(episodes);
    }
    if (is_done) {
      --playing;
    } else {
      ABSL_RETURN_IF_ERROR(player.Choose(*arrival->step));
      pool.Act(arrival->group, player.actions());
    }
  }
  for (int group = 0; group < pool.group_count(); ++group) pool.Reset(group);
  v1::Evaluation evaluation = Summarize(episodes, spec(), own_seats_);
  if (!own_seats_.empty()) evaluation.set_opponent(config_.opponent());
  return evaluation;
}

}  // namespace reprise
