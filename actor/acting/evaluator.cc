#include "actor/acting/evaluator.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "actor/acting/player.h"
#include "common/base/clock.h"
#include "common/base/seed.h"
#include "common/base/status.h"

namespace reprise {
namespace {

v1::Evaluation Summarize(const std::vector<v1::Episode>& episodes) {
  double total = 0;
  double steps = 0;
  std::map<std::string, std::pair<double, int>> infos;
  for (const v1::Episode& episode : episodes) {
    total += episode.total_reward();
    steps += static_cast<double>(episode.steps());
    for (const auto& [name, value] : episode.info()) {
      auto& [sum, count] = infos[name];
      sum += value;
      ++count;
    }
  }
  const auto count = static_cast<double>(episodes.size());
  double squares = 0;
  for (const v1::Episode& episode : episodes) squares += std::pow(episode.total_reward() - total / count, 2);

  v1::Evaluation evaluation;
  evaluation.set_episodes(std::ssize(episodes));
  evaluation.set_mean_return(total / count);
  evaluation.set_return_deviation(std::sqrt(squares / count));
  evaluation.set_mean_steps(steps / count);
  for (const auto& [name, info] : infos) (*evaluation.mutable_info())[name] = info.first / info.second;
  return evaluation;
}

}  // namespace

absl::StatusOr<Evaluator> Evaluator::Open(const v1::RunConfig& config, uint64_t seed) {
  const v1::EvalConfig& eval = config.eval();
  if (config.env().name() == "remote") {
    return absl::UnimplementedError("remote environments cannot be evaluated: use the training episodes' returns");
  }
  PoolOptions options{.env = config.env(),
                      .copies = std::min(eval.env_copies(), eval.episodes()),
                      .seed = DeriveSeed(seed, 0),
                      .evaluation = true};
  for (const auto& [name, value] : eval.args()) (*options.env.mutable_args())[name] = value;
  const int64_t limit = config.env().max_episode_steps();
  options.env.set_max_episode_steps(limit == 0 ? eval.max_episode_steps() : std::min(limit, eval.max_episode_steps()));
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Stage> stage, Stage::Open(options, config.model(), config.actor().device()));
  return Evaluator(eval, std::move(stage), DeriveSeed(seed, 1));
}

absl::StatusOr<v1::Evaluation> Evaluator::Score(absl::Span<const float> parameters, absl::FunctionRef<bool()> give_up,
                                                double seconds) {
  double hurry_time = SteadySeconds() + seconds;
  ABSL_RETURN_IF_ERROR(stage_->policy->Load(parameters));
  EnvironmentPool& pool = *stage_->pool;
  seed_ = DeriveSeed(seed_, 0);

  // Copy c of N plays episodes c, c + N, and so on.
  const int copies = stage_->options.copies;
  std::vector<v1::Episode> episodes(config_.episodes());
  std::vector<int> played(copies);
  const auto next_episode = [&](int copy) { return copy + played[copy] * copies; };
  std::map<int, Player> players;
  for (int playing = pool.group_count(); playing > 0;) {
    if (give_up()) return absl::CancelledError("the evaluation was stopped");
    ABSL_ASSIGN_OR_RETURN(const std::optional<Arrival> arrival, pool.Next(absl::Milliseconds(50), std::nullopt));
    if (!arrival) continue;
    if (SteadySeconds() > hurry_time) {
      episodes.resize(std::min<size_t>(episodes.size(), int64_t{copies} * (std::ranges::min(played) + 1)));
      hurry_time = std::numeric_limits<double>::infinity();
    }
    if (!players.contains(arrival->group)) {
      ABSL_ASSIGN_OR_RETURN(std::unique_ptr<PolicyGroup> policy, stage_->policy->AddGroup(arrival->copies));
      players.try_emplace(arrival->group, spec(), std::move(policy), std::vector(arrival->copies, config_.epsilon()),
                          DeriveSeed(seed_, 1 + arrival->group));
    }
    Player& player = players.at(arrival->group);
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
  return Summarize(episodes);
}

}  // namespace reprise
