#include "learner/check_results.h"

#include <cmath>
#include <cstdint>
#include <string_view>

#include "absl/strings/str_cat.h"

namespace reprise {
namespace {

// Far above any real count, and low enough that a run's totals do not overflow.
constexpr int64_t kMaxCount = int64_t{1} << 40;

// Keeps the first fault.
struct Checker {
  void Count(std::string_view name, int64_t value, int64_t least = 0) {
    if (value < least || value > kMaxCount) Refuse(name, absl::StrCat(least, " to ", kMaxCount), value);
  }
  void Finite(std::string_view name, double value) {
    if (!std::isfinite(value)) Refuse(name, "finite", value);
  }
  void PerAgent(std::string_view name, int size, const v1::EnvironmentSpec& spec) {
    if (size != 0 && size != spec.agent_count()) Refuse(name, absl::StrCat("0 or ", spec.agent_count(), " long"), size);
  }
  void Refuse(std::string_view name, std::string_view wanted, const absl::AlphaNum& value) {
    status.Update(absl::InvalidArgumentError(absl::StrCat(name, " must be ", wanted, ", not ", value)));
  }

  absl::Status status;
};

}  // namespace

absl::Status CheckReport(const v1::Report& report, const v1::EnvironmentSpec& spec) {
  Checker check;
  check.Count("report.env_steps", report.env_steps());
  check.Count("report.items", report.items());
  check.Count("report.dropped_items", report.dropped_items());
  check.Count("report.version.updates", report.version().updates());
  check.Finite("report.waited_seconds", report.waited_seconds());
  for (const v1::Episode& episode : report.episodes()) {
    check.Count("an episode's steps", episode.steps());
    check.Finite("an episode's total_reward", episode.total_reward());
    check.PerAgent("an episode's agent_returns", episode.agent_returns_size(), spec);
    for (const double agent_return : episode.agent_returns()) check.Finite("an episode's agent_returns", agent_return);
  }
  return check.status;
}

absl::Status CheckEvaluation(const v1::Evaluation& evaluation, const v1::EnvironmentSpec& spec) {
  Checker check;
  check.Count("evaluation.episodes", evaluation.episodes(), 1);
  check.Finite("evaluation.mean_return", evaluation.mean_return());
  check.Finite("evaluation.return_deviation", evaluation.return_deviation());
  check.Finite("evaluation.mean_steps", evaluation.mean_steps());
  check.PerAgent("evaluation.agents", evaluation.agents_size(), spec);
  for (const v1::AgentScore& agent : evaluation.agents()) {
    check.Finite("an agent's mean_return", agent.mean_return());
    for (const int64_t count : {agent.episodes(), agent.wins(), agent.draws(), agent.losses()}) {
      check.Count("an agent's count of episodes", count);
    }
  }
  return check.status;
}

}  // namespace reprise
