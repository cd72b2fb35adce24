#include "cli/reprise/serve.h"

#include <iostream>
#include <random>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "actor/serving/policy_server.h"
#include "common/base/status.h"
#include "common/checkpoint/checkpoint.h"
#include "common/process/stop_signal.h"
#include "common/spec/spec.h"

namespace reprise::cli {
namespace {

// How often an idle server looks for a stop signal.
constexpr absl::Duration kWatchPeriod = absl::Milliseconds(200);

void PrintExpectations(const Stage& stage) {
  const v1::EnvConfig& env = stage.config.env();
  std::cout << "Expects " << Describe(ServedSpec(stage)) << "\n";
  if (env.grey()) std::cout << "  Pixels may be in colour: they are turned to grey\n";
  if (!env.resize().empty()) std::cout << "  Pixels may be of another size: they are resized\n";
  if (!env.without_keys().empty()) {
    std::cout << "  These keys may also be sent, and are ignored: " << absl::StrJoin(env.without_keys(), ", ") << "\n";
  }
  if (env.frame_skip() > 1) std::cout << "  Clients should take each action " << env.frame_skip() << " times\n";
  if (!env.wrappers().empty()) std::cout << "  Clients should apply the run's env.wrappers\n";
}

}  // namespace

absl::Status Serve(const ServeArguments& arguments) {
  const RunDirectory directory(arguments.run_directory);
  Stage stage;
  ABSL_ASSIGN_OR_RETURN(stage.config, ReadStoredConfig(directory));
  // So that the actions are the same on every machine, and those of an exported policy.
  stage.config.mutable_actor()->set_device(v1::DEVICE_CPU);
  stage.config.mutable_model()->set_precision(v1::PRECISION_FP32);
  ABSL_ASSIGN_OR_RETURN(const Checkpoint checkpoint, ReadWeights(directory, stage.config, arguments.latest));
  ABSL_RETURN_IF_ERROR(stage.Cast(checkpoint.plan.spec));
  ABSL_RETURN_IF_ERROR(stage.policy().Load(checkpoint.state.sections));

  ABSL_ASSIGN_OR_RETURN(const auto streams, EnvironmentServer::Start(arguments.listen_address));
  std::cout << "The " << (checkpoint.info.has_evaluation() ? "best" : "latest") << " checkpoint ("
            << checkpoint.info.version().updates() << " updates)\n";
  PrintExpectations(stage);
  std::cout << "Listening on " << streams->address() << "\n" << std::flush;

  PolicyServer server(stage, *streams, std::random_device()());
  while (!StopRequested()) server.Serve(absl::Now() + kWatchPeriod);
  return absl::OkStatus();
}

}  // namespace reprise::cli
