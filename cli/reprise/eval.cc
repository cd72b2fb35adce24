#include <iostream>
#include <nlohmann/json.hpp>

#include "absl/random/random.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "actor/acting/evaluator.h"
#include "cli/reprise/commands.h"
#include "common/base/status.h"
#include "common/config/config.h"
#include "common/process/stop_signal.h"
#include "common/spec/spec.h"
#include "learner/run_start.h"

namespace reprise::cli {
namespace {

void Print(const v1::Evaluation& evaluation, const v1::CheckpointInfo& checkpoint, bool as_json) {
  const std::map<std::string, double> info(evaluation.info().begin(), evaluation.info().end());
  const std::string which = checkpoint.has_evaluation() ? "best" : "latest";
  if (as_json) {
    const nlohmann::ordered_json json = {{"mean_return", evaluation.mean_return()},
                                         {"episodes", evaluation.episodes()},
                                         {"return_deviation", evaluation.return_deviation()},
                                         {"mean_length", evaluation.mean_steps()},
                                         {"info", info},
                                         {"checkpoint", which},
                                         {"updates", checkpoint.version().updates()}};
    std::cout << json << "\n";
    return;
  }
  std::cout << absl::StreamFormat(
      "The %s checkpoint (%d updates), over %d episodes:\n  mean return  %.4g (deviation %.4g)\n  mean length  %.4g\n",
      which, checkpoint.version().updates(), evaluation.episodes(), evaluation.mean_return(),
      evaluation.return_deviation(), evaluation.mean_steps());
  for (const auto& [name, value] : info) std::cout << absl::StreamFormat("  mean %-7s %.4g\n", name, value);
}

absl::StatusOr<v1::RunConfig> ResolveConfig(const RunDirectory& directory, const EvalArguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(v1::RunConfig stored, ReadStoredConfig(directory));
  // This may not be the machine that trained.
  stored.mutable_actor()->set_device(v1::DEVICE_CPU);
  if (stored.model().precision() == v1::PRECISION_BF16) stored.mutable_model()->set_precision(v1::PRECISION_AUTO);
  // So that the stored eval.args cannot hide an override of env.args.
  for (const auto& [name, value] : stored.eval().args()) (*stored.mutable_env()->mutable_args())[name] = value;
  stored.mutable_eval()->clear_args();

  KeyOrigins overridden;
  ABSL_ASSIGN_OR_RETURN(v1::RunConfig config, LoadConfig(stored, std::nullopt, arguments.overrides, &overridden));
  for (const auto& [key, origin] : overridden) {
    const std::string_view section = std::string_view(key).substr(0, key.find('.'));
    if (section == "env" || section == "eval" || key == "actor.device" || key == "model.precision") continue;
    return absl::InvalidArgumentError(absl::StrCat(
        origin, " does not apply to eval, which takes env.*, eval.*, actor.device and model.precision (and --seed)"));
  }
  if (arguments.episodes) config.mutable_eval()->set_episodes(*arguments.episodes);
  return config;
}

}  // namespace

absl::Status Eval(const EvalArguments& arguments) {
  const RunDirectory directory(arguments.run_directory);
  ABSL_ASSIGN_OR_RETURN(const v1::RunConfig config, ResolveConfig(directory, arguments));
  ABSL_ASSIGN_OR_RETURN(const Checkpoint checkpoint, ReadWeights(directory, config.model(), arguments.latest));
  ABSL_ASSIGN_OR_RETURN(Evaluator evaluator,
                        Evaluator::Open(config, arguments.seed.value_or(absl::Uniform<uint64_t>(absl::BitGen()))));
  ABSL_RETURN_IF_ERROR(
      WithContext(ExpectSameSpec(checkpoint.plan.spec, evaluator.spec()), "the checkpoint does not fit"));
  ABSL_ASSIGN_OR_RETURN(const v1::Evaluation evaluation, evaluator.Score(checkpoint.state.sections, StopRequested));
  Print(evaluation, checkpoint.info, arguments.json);
  return absl::OkStatus();
}

}  // namespace reprise::cli
