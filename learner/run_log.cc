#include "learner/run_log.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/base/status.h"
#include "common/spec/agents.h"
#include "common/spec/algorithm.h"
#include "common/spec/tape_layout.h"

namespace reprise {
namespace {

constexpr double kPeriodSeconds = 1;
constexpr size_t kRecentEpisodes = 100;
constexpr double kNotableShare = 0.2;

}  // namespace

absl::StatusOr<std::unique_ptr<RunLog>> RunLog::Open(const RunDirectory& directory, const v1::RunConfig& config,
                                                     const v1::EnvironmentSpec& spec, ProgressDisplay& display,
                                                     RunPosition start) {
  std::unique_ptr<RunLog> log(new RunLog(config, display));
  ABSL_ASSIGN_OR_RETURN(log->metrics_, JsonLinesWriter::Open(directory.metrics()));
  ABSL_ASSIGN_OR_RETURN(log->episodes_, JsonLinesWriter::Open(directory.episodes()));
  ABSL_ASSIGN_OR_RETURN(log->tensorboard_, TensorBoardWriter::Open(directory.tensorboard()));
  log->period_.start = start;
  for (int agent = 0; agent < spec.agent_count(); ++agent)
    log->agent_returns_.push_back("return/" + AgentName(spec, agent));
  return log;
}

absl::Status RunLog::AddReport(RunPosition now, int actor, const v1::Report& report) {
  period_.items += report.items();
  period_.actors_waited += report.waited_seconds();
  period_.lag.Add(static_cast<double>(now.updates - report.version().updates()));
  dropped_items_ += report.dropped_items();
  if (!report.episodes().empty() && episode_loss_.count > 0) latest_loss_ = std::exchange(episode_loss_, {}).value();
  for (const v1::Episode& episode : report.episodes()) {
    ++now.episodes;
    ABSL_RETURN_IF_ERROR(AddEpisode(now, actor, episode));
  }
  return absl::OkStatus();
}

absl::Status RunLog::AddEpisode(RunPosition now, int actor, const v1::Episode& episode) {
  std::vector<Metric> fields = {{"env_steps", now.env_steps},
                                {"episode", now.episodes},
                                {"actor", actor},
                                {"return", episode.total_reward()},
                                {"length", episode.steps()}};
  for (int agent = 0; agent < std::min<int64_t>(episode.agent_returns_size(), std::ssize(agent_returns_)); ++agent) {
    fields.emplace_back(agent_returns_[agent], episode.agent_returns(agent));
    period_.means["train/" + agent_returns_[agent]].Add(episode.agent_returns(agent));
  }
  if (episode.has_values()) {
    const v1::EpisodeValues& values = episode.values();
    for (const auto& [name, value] :
         {std::pair("epsilon", values.epsilon()), {"first_q", values.first_q()}, {"mean_q", values.mean_q()}}) {
      fields.emplace_back(name, value);
      period_.means[absl::StrCat("train/", name)].Add(value);
    }
    if (latest_loss_) fields.emplace_back("loss", *latest_loss_);
  }
  std::vector<Metric> info;
  for (const auto& [name, value] : episode.info()) {
    info.emplace_back(name, value);
    period_.means[absl::StrCat("train/info/", name)].Add(value);
  }
  std::ranges::sort(info, {}, &Metric::name);
  period_.means["train/return"].Add(episode.total_reward());
  period_.means["train/length"].Add(static_cast<double>(episode.steps()));
  recent_returns_.push_back(episode.total_reward());
  if (recent_returns_.size() > kRecentEpisodes) recent_returns_.pop_front();
  return episodes_->Write(fields, info);
}

void RunLog::AddUpdate(const UpdateResult& result) {
  period_.means["learner/skipped_share"].Add(result.finite ? 0 : 1);
  if (!result.finite) return;
  for (const auto& [name, value] : result.figures) {
    period_.means[std::string(name)].Add(value);
    if (name == "learner/loss") episode_loss_.Add(value);
  }
}

absl::Status RunLog::AddEvaluation(RunPosition then, const v1::Evaluation& evaluation, double best_return) {
  progress_.eval_return = evaluation.mean_return();
  progress_.best_eval_return = best_return;
  std::map<std::string, double> info;
  for (const auto& [name, value] : evaluation.info()) info[absl::StrCat("eval/info/", name)] = value;
  for (const v1::AgentScore& agent : evaluation.agents()) {
    if (agent.episodes() == 0) continue;
    info["eval/return/" + agent.name()] = agent.mean_return();
    if (evaluation.opponent().empty()) continue;
    for (const auto& [name, count] :
         {std::pair("win", agent.wins()), {"draw", agent.draws()}, {"loss", agent.losses()}}) {
      info[absl::StrCat("eval/", name, "_share/", agent.name())] =
          static_cast<double>(count) / static_cast<double>(agent.episodes());
    }
  }
  std::vector<Metric> metrics = {{"eval/return", evaluation.mean_return()},
                                 {"eval/return_deviation", evaluation.return_deviation()},
                                 {"eval/episodes", evaluation.episodes()},
                                 {"eval/length", evaluation.mean_steps()}};
  for (const auto& [name, value] : info) metrics.emplace_back(name, value);
  return WriteMetrics(then, std::move(metrics));
}

absl::Status RunLog::Tick(RunPosition now, int actors, std::string_view note, bool force) {
  const double seconds = now.seconds - period_.start.seconds;
  if (seconds < kPeriodSeconds && !force) return absl::OkStatus();
  const Period period = std::exchange(period_, {.start = now});
  const auto updates = static_cast<double>(now.updates - period.start.updates);
  const WindowShape window = WindowShape::Of(config_);
  const auto inserted_rows = static_cast<double>(period.items * window.period);
  const int item_rows =
      IsOnPolicy(config_.algorithm()) ? window.period * config_.ppo().epochs() : window.rows - window.history;
  const double sampled_rows = updates * BatchItems(config_) * item_rows;

  progress_.seconds = now.seconds;
  progress_.env_steps = now.env_steps;
  progress_.updates = now.updates;
  progress_.steps_per_second = static_cast<double>(now.env_steps - period.start.env_steps) / seconds;
  progress_.updates_per_second = updates / seconds;
  if (inserted_rows > 0) progress_.replay_ratio = sampled_rows / inserted_rows;
  if (period.lag.count > 0) progress_.policy_lag_updates = period.lag.value();
  progress_.learner_wait_share = std::min(1.0, period.learner_waited / seconds);
  progress_.actor_wait_share = std::min(1.0, period.actors_waited / seconds / std::max(actors, 1));
  if (!recent_returns_.empty()) {
    progress_.train_return =
        std::reduce(recent_returns_.begin(), recent_returns_.end()) / static_cast<double>(recent_returns_.size());
  }
  progress_.note = dropped_items_ > 0 && note.empty() ? absl::StrCat(dropped_items_, " items dropped") : note;

  if (const auto stale = period.means.find("learner/stale_share");
      stale != period.means.end() && stale->second.value() > kNotableShare) {
    progress_.note = absl::StrFormat("%.0f%% of rows are older than ppo.max_lag_updates", 100 * stale->second.value());
  }

  std::vector<Metric> metrics = {{"speed/env_steps_per_second", progress_.steps_per_second},
                                 {"speed/updates_per_second", progress_.updates_per_second},
                                 {"speed/learner_wait_share", progress_.learner_wait_share},
                                 {"speed/actor_wait_share", progress_.actor_wait_share},
                                 {"replay/ratio", progress_.replay_ratio},
                                 {"replay/dropped_items", dropped_items_},
                                 {"actors/count", actors},
                                 {"actors/policy_lag_updates", progress_.policy_lag_updates}};
  for (const auto& [name, mean] : period.means) metrics.emplace_back(name, mean.value());
  ABSL_RETURN_IF_ERROR(WriteMetrics(now, std::move(metrics)));
  ABSL_RETURN_IF_ERROR(episodes_->Flush());
  return display_.Show(progress_);
}

absl::Status RunLog::WriteMetrics(RunPosition position, std::vector<Metric> metrics) {
  ABSL_RETURN_IF_ERROR(tensorboard_->Write(position.env_steps, metrics));
  metrics.insert(metrics.begin(),
                 {{"seconds", position.seconds}, {"env_steps", position.env_steps}, {"updates", position.updates}});
  ABSL_RETURN_IF_ERROR(metrics_->Write(metrics));
  return metrics_->Flush();
}

}  // namespace reprise
