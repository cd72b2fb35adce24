#include "cli/reprise/check_env.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <iostream>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "actor/open_environments.h"
#include "cli/reprise/survey.h"
#include "common/base/status.h"
#include "common/model/plan.h"
#include "common/process/stop_signal.h"
#include "common/spec/agents.h"
#include "common/spec/algorithm.h"
#include "common/spec/spec.h"

namespace reprise::cli {
namespace {

constexpr absl::Duration kTimedPeriod = absl::Seconds(1);
// Wider bounds are a way of saying that there are none.
constexpr double kMaxUniformSpan = 1e6;

int32_t RandomChoice(absl::Span<const uint8_t> legal, std::mt19937_64& random) {
  int64_t skipped = std::uniform_int_distribution<int64_t>(0, std::ranges::count(legal, 1) - 1)(random);
  return static_cast<int32_t>(
      std::ranges::find_if(legal, [&](uint8_t allowed) { return allowed != 0 && skipped-- == 0; }) - legal.begin());
}

float RandomQuantity(double low, double high, std::mt19937_64& random) {
  if (high - low <= kMaxUniformSpan) return static_cast<float>(std::uniform_real_distribution(low, high)(random));
  return static_cast<float>(std::clamp(std::normal_distribution(std::clamp(0.0, low, high))(random), low, high));
}

// Plays random legal actions for as long as `goes_on` says so of each arrival.
absl::Status Play(EnvironmentPool& pool, uint64_t seed, absl::FunctionRef<bool(const Arrival&)> goes_on) {
  std::vector<v1::ActionSpec> agents(pool.spec().agent_count());
  for (int agent = 0; agent < agents.size(); ++agent) agents[agent] = ActionsOf(pool.spec(), agent);
  const size_t words = ActionWords(pool.spec());
  const size_t mask_width = MaskWidth(pool.spec());
  std::mt19937_64 random(seed);
  std::vector<int32_t> actions;
  while (true) {
    const absl::StatusOr<std::optional<Arrival>> next = pool.Next(absl::Milliseconds(200), std::nullopt);
    if (StopRequested()) break;  // Ctrl-C reaches the host too, whose end is then no fault.
    ABSL_ASSIGN_OR_RETURN(const std::optional<Arrival> arrival, next);
    if (!arrival) continue;
    if (!goes_on(*arrival)) return absl::OkStatus();
    const Timestep& step = *arrival->step;
    actions.assign(step.present.size() * words, 0);
    for (size_t slot = 0; slot < step.present.size(); ++slot) {
      if (step.present[slot] == 0 || step.standing[slot] != v1::STANDING_RUNNING) continue;
      const v1::ActionSpec& spec = agents[slot % agents.size()];
      int32_t* word = &actions[slot * words];
      const uint8_t* legal = &step.legal[slot * mask_width];
      for (const int32_t count : spec.choices()) {
        *word++ = RandomChoice(absl::MakeConstSpan(legal, count), random);
        legal += count;
      }
      for (int i = 0; i < spec.lows_size(); ++i) {
        *word++ = std::bit_cast<int32_t>(RandomQuantity(spec.lows(i), spec.highs(i), random));
      }
    }
    pool.Act(arrival->group, actions);
  }
  return absl::CancelledError("stopped before the check was done");
}

std::string DescribeSpaces(const v1::EnvironmentSpec& spec) {
  std::string text = "Observations\n";
  for (const v1::ObservationSpec& key : spec.observations()) absl::StrAppend(&text, "  ", Describe(key), "\n");
  for (const std::string& key : spec.left_out())
    absl::StrAppend(&text, "  ", key, ": left out, as it is empty or not numeric\n");
  if (spec.has_state()) absl::StrAppend(&text, "Global state\n  ", Describe(spec.state()), "\n");
  if (spec.agent_count() == 1) return absl::StrCat(text, "One agent\n  ", Describe(ActionsOf(spec, 0)), "\n");
  absl::StrAppend(&text, spec.agent_count(), " agents, who act ", spec.turn_based() ? "in turns" : "at once",
                  spec.competitive() ? " and play against each other\n" : "\n");
  for (int agent = 0; agent < spec.agent_count(); ++agent) {
    absl::StrAppend(&text, "  ", AgentName(spec, agent), ": ", Describe(ActionsOf(spec, agent)), "\n");
  }
  return text;
}

absl::StatusOr<Survey> TakeSurvey(const PoolOptions& options, int64_t steps, bool prints_spaces) {
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<EnvironmentPool> pool, OpenEnvironments(options));
  if (prints_spaces) std::cout << DescribeSpaces(pool->spec()) << std::flush;
  Survey survey(pool->spec());
  ABSL_RETURN_IF_ERROR(Play(*pool, options.seed, [&](const Arrival& arrival) {
    survey.Add(*arrival.step);
    return survey.steps() < steps;
  }));
  return survey;
}

absl::StatusOr<double> StepsPerSecond(const PoolOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<EnvironmentPool> pool, OpenEnvironments(options));
  // For each group, its copies that are being stepped and not reset.
  std::vector<int64_t> stepping(pool->group_count());
  int64_t steps = 0;
  std::optional<absl::Time> start;
  absl::Duration elapsed;
  ABSL_RETURN_IF_ERROR(Play(*pool, options.seed, [&](const Arrival& arrival) {
    const absl::Time now = absl::Now();
    start = start.value_or(now);
    elapsed = now - *start;
    steps += std::exchange(stepping[arrival.group], 0);
    for (int copy = 0; copy < arrival.copies; ++copy) {
      if (IsRunning(*arrival.step, copy, pool->spec().agent_count())) ++stepping[arrival.group];
    }
    return elapsed < kTimedPeriod || steps == 0;
  }));
  return static_cast<double>(steps) / absl::ToDoubleSeconds(elapsed);
}

}  // namespace

absl::Status CheckEnv(const v1::RunConfig& config, int64_t steps) {
  if (config.env().name() == "remote") {
    return absl::InvalidArgumentError("check-env starts the environment itself, so it cannot check remote clients");
  }
  PoolOptions options{.env = config.env(),
                      .seed = static_cast<uint64_t>(config.seed()),
                      .wants_state = IsCentralized(config.algorithm()),
                      .foreground = true};
  ABSL_ASSIGN_OR_RETURN(const Survey survey, TakeSurvey(options, steps, true));
  std::cout << survey.Report() << std::flush;

  setenv("PYTHONBREAKPOINT", "0", 1);  // The user has been through them once.
  ABSL_ASSIGN_OR_RETURN(const Survey rerun, TakeSurvey(options, std::min(steps, Survey::kComparedSteps), false));
  std::vector<std::string> warnings = survey.Warnings(rerun);
  if (const absl::Status fit = ModelPlan::Create(config, survey.spec()).status(); !fit.ok()) {
    warnings.push_back(absl::StrCat("train would refuse these settings: ", fit.message()));
  }
  for (const std::string& warning : warnings) std::cout << "Warning: " << warning << "\n" << std::flush;

  options.copies = config.actor().env_copies();
  ABSL_ASSIGN_OR_RETURN(const double rate, StepsPerSecond(options));
  std::cout << absl::StreamFormat("%.*f steps a second, with an actor's %d copies and no policy\n", rate < 100 ? 2 : 0,
                                  rate, options.copies);
  if (warnings.empty()) std::cout << "Nothing looks wrong\n";
  return absl::OkStatus();
}

}  // namespace reprise::cli
