#include <iostream>
#include <nlohmann/json.hpp>

#include "absl/random/random.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "actor/acting/evaluator.h"
#include "actor/open_environments.h"
#include "cli/reprise/commands.h"
#include "cli/reprise/render.h"
#include "common/base/status.h"
#include "common/checkpoint/checkpoint.h"
#include "common/config/config.h"
#include "common/process/stop_signal.h"
#include "common/spec/spec.h"

namespace reprise::cli {
namespace {

void PrintJson(const v1::Evaluation& evaluation, const v1::CheckpointInfo& checkpoint) {
  nlohmann::ordered_json json = {
      {"mean_return", evaluation.mean_return()},
      {"episodes", evaluation.episodes()},
      {"return_deviation", evaluation.return_deviation()},
      {"mean_length", evaluation.mean_steps()},
      {"info", std::map<std::string, double>(evaluation.info().begin(), evaluation.info().end())},
      {"checkpoint", checkpoint.has_evaluation() ? "best" : "latest"},
      {"updates", checkpoint.version().updates()}};
  for (const v1::AgentScore& agent : evaluation.agents()) {
    if (agent.episodes() == 0) continue;
    json["agents"][agent.name()] = {{"mean_return", agent.mean_return()}, {"episodes", agent.episodes()}};
    if (evaluation.opponent().empty()) continue;
    json["opponent"] = evaluation.opponent();
    for (const auto& [name, count] :
         {std::pair("wins", agent.wins()), {"draws", agent.draws()}, {"losses", agent.losses()}}) {
      json["agents"][agent.name()][name] = count;
      json[name] = json.value(name, int64_t{0}) + count;
    }
  }
  std::cout << json << "\n";
}

void PrintText(const v1::Evaluation& evaluation, const v1::CheckpointInfo& checkpoint) {
  const std::string& opponent = evaluation.opponent();
  std::cout << absl::StreamFormat(
      "The %s checkpoint (%d updates), over %d episodes%s:\n  mean return  %.4g (deviation %.4g)\n  mean length  "
      "%.4g\n",
      checkpoint.has_evaluation() ? "best" : "latest", checkpoint.version().updates(), evaluation.episodes(),
      opponent.empty() ? "" : " against " + opponent, evaluation.mean_return(), evaluation.return_deviation(),
      evaluation.mean_steps());
  for (const auto& [name, value] : std::map<std::string, double>(evaluation.info().begin(), evaluation.info().end())) {
    std::cout << absl::StreamFormat("  mean %-7s %.4g\n", name, value);
  }
  for (const v1::AgentScore& agent : evaluation.agents()) {
    if (agent.episodes() == 0) continue;
    std::cout << absl::StreamFormat("  as %s: mean return %.4g", agent.name(), agent.mean_return());
    if (!opponent.empty()) {
      std::cout << absl::StreamFormat(", %d wins, %d draws, %d losses", agent.wins(), agent.draws(), agent.losses());
    }
    std::cout << "\n";
  }
}

absl::StatusOr<v1::RunConfig> ResolveConfig(const RunDirectory& directory, const EvalArguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(v1::RunConfig stored, ReadStoredConfig(directory));
  // This may not be the machine that trained.
  stored.mutable_actor()->set_device(v1::DEVICE_CPU);
  if (stored.model().precision() == v1::PRECISION_BF16) stored.mutable_model()->set_precision(v1::PRECISION_AUTO);
  // So that the stored eval.args cannot hide an override of env.args.
  for (const auto& [name, value] : stored.eval().args()) (*stored.mutable_env()->mutable_args())[name] = value;
  stored.mutable_eval()->clear_args();
  if (arguments.opponent) {
    stored.mutable_eval()->set_opponent(*arguments.opponent);
    stored.mutable_agents()->set_self_play(v1::SELF_PLAY_ON);
  }

  KeyOrigins overridden;
  ABSL_ASSIGN_OR_RETURN(v1::RunConfig config, LoadConfig(stored, std::nullopt, arguments.overrides, &overridden));
  for (const auto& [key, origin] : overridden) {
    const std::string_view section = std::string_view(key).substr(0, key.find('.'));
    if (section == "env" || section == "eval" || key.starts_with("agents.policies")) continue;
    if (key == "actor.device" || key == "model.precision" || key == "agents.self_play") continue;
    return absl::InvalidArgumentError(
        absl::StrCat(origin,
                     " does not apply to eval, which takes env.*, eval.*, "
                     "agents.self_play, agents.policies, actor.device and model.precision (and --seed)"));
  }
  if (arguments.render) config.mutable_eval()->set_episodes(1);
  if (arguments.episodes) config.mutable_eval()->set_episodes(*arguments.episodes);
  return config;
}

}  // namespace

absl::Status Eval(const EvalArguments& arguments) {
  const RunDirectory directory(arguments.run_directory);
  ABSL_ASSIGN_OR_RETURN(const v1::RunConfig config, ResolveConfig(directory, arguments));
  ABSL_ASSIGN_OR_RETURN(const Checkpoint checkpoint, ReadWeights(directory, config, arguments.latest));
  const bool shows = arguments.render || (ShowsItsWork(config.env()) && !arguments.json);
  Renderer renderer(directory.path() / "episode.gif", arguments.json ? std::cerr : std::cout);
  const auto show = [&](const Timestep& step) {
    return step.rendering ? renderer.Show(*step.rendering) : absl::OkStatus();
  };
  const uint64_t seed = arguments.seed.value_or(absl::Uniform<uint64_t>(absl::BitGen()));
  ABSL_ASSIGN_OR_RETURN(Evaluator evaluator, Evaluator::Open(config, seed, shows ? Evaluator::Watcher(show) : nullptr));
  ABSL_RETURN_IF_ERROR(
      WithContext(ExpectSameSpec(checkpoint.plan.spec, evaluator.spec()), "the checkpoint does not fit"));
  ABSL_ASSIGN_OR_RETURN(const v1::Evaluation evaluation, evaluator.Score(checkpoint.state.sections, StopRequested));
  if (shows) ABSL_RETURN_IF_ERROR(renderer.Finish());
  (arguments.json ? PrintJson : PrintText)(evaluation, checkpoint.info);
  return absl::OkStatus();
}

}  // namespace reprise::cli
