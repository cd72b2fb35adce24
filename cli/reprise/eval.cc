#include <iostream>
#include <nlohmann/json.hpp>

#include "absl/random/random.h"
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

}  // namespace

absl::Status Eval(const EvalArguments& arguments) {
  const RunDirectory directory(arguments.run_directory);
  ABSL_ASSIGN_OR_RETURN(v1::RunConfig stored, ReadStoredConfig(directory));
  stored.mutable_actor()->set_device(v1::DEVICE_CPU);  // This may not be the machine that trained.
  stored.mutable_model()->set_precision(stored.model().precision() == v1::PRECISION_FP32 ? v1::PRECISION_FP32
                                                                                         : v1::PRECISION_AUTO);
  ABSL_ASSIGN_OR_RETURN(v1::RunConfig config, LoadConfig(stored, std::nullopt, arguments.overrides));
  if (arguments.episodes) config.mutable_eval()->set_episodes(*arguments.episodes);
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
