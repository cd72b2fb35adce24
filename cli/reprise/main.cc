#include <CLI/CLI.hpp>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "actor/acting/roles.h"
#include "cli/reprise/check_env.h"
#include "cli/reprise/commands.h"
#include "cli/reprise/export.h"
#include "cli/reprise/inspect.h"
#include "cli/reprise/serve.h"
#include "common/base/status.h"
#include "common/process/stop_signal.h"
#include "deploy/local/report_exit.h"

namespace reprise::cli {
namespace {

void AddRunArguments(CLI::App& command, RunArguments& arguments) {
  command.add_option("settings", arguments.settings,
                     "A YAML file, then key=value overrides: see docs/configuration.md");
  CLI::Option* directory =
      command.add_option("--run-dir", arguments.run_directory, "Where results go; by default a new folder in runs/");
  CLI::Option* resume =
      command.add_flag("--resume", arguments.resume, "Go on from the latest checkpoint in --run-dir")->needs(directory);
  command.add_option("--init-from", arguments.init_from, "Start from another run's best weights")->excludes(resume);
  command.add_flag("--deterministic", arguments.deterministic, "Run in lockstep, so that a rerun gives the same bits");
}

absl::Status Check(const std::string& environment, RunArguments arguments, int64_t steps) {
  // `check-env FILE` and `check-env env.name=NAME` read as they would for `train`.
  std::error_code unreadable;
  const bool is_name =
      !environment.starts_with("env.name=") && !std::filesystem::is_regular_file(environment, unreadable);
  arguments.settings.insert(arguments.settings.begin(), is_name ? "env.name=" + environment : environment);
  ABSL_ASSIGN_OR_RETURN(const v1::RunConfig config, ResolveConfig(arguments));
  return CheckEnv(config, steps);
}

int Main(int argc, char** argv) {
  CLI::App app("Trains recurrent reinforcement-learning agents.", "reprise");
  app.set_version_flag("--version", REPRISE_VERSION);
  app.require_subcommand(0, 1);

  RunArguments run;
  CLI::App* train = app.add_subcommand("train", "Train on this machine");
  AddRunArguments(*train, run);

  EvalArguments scoring;
  CLI::App* eval = app.add_subcommand("eval", "Play a run's best checkpoint on fresh episodes");
  eval->add_option("run_dir", scoring.run_directory, "The run directory")->required();
  eval->add_option("overrides", scoring.overrides, "key=value overrides, such as env.args.level=3");
  eval->add_option("--episodes", scoring.episodes, "By default, eval.episodes")->check(CLI::Range(1, 10'000'000));
  eval->add_option("--seed", scoring.seed, "Repeats the same episodes; by default they are new each time");
  eval->add_flag("--json", scoring.json, "Print one JSON object");
  eval->add_flag("--latest", scoring.latest, "Play the latest checkpoint instead");
  eval->add_flag("--render", scoring.render, "Show one episode: as text, or as episode.gif in the run directory");
  eval->add_option("--opponent", scoring.opponent, "Play each seat in turn against `random` or another run directory");

  ServeArguments serving;
  CLI::App* serve = app.add_subcommand("serve", "Answer environments with a run's best checkpoint");
  serve->add_option("run_dir", serving.run_directory, "The run directory")->required();
  serve->add_option("--listen", serving.listen_address, "HOST:PORT or unix:PATH; by default a free port on loopback");
  serve->add_flag("--latest", serving.latest, "Serve the latest checkpoint instead");

  ExportArguments exporting;
  CLI::App* write = app.add_subcommand("export", "Write a run's best checkpoint as a policy that PyTorch can play");
  write->add_option("run_dir", exporting.run_directory, "The run directory")->required();
  write->add_option("--output", exporting.output, "By default, policy.safetensors in the run directory");
  write->add_flag("--latest", exporting.latest, "Write the latest checkpoint instead");

  std::string environment;
  int64_t steps = 10'000;
  CLI::App* check = app.add_subcommand("check-env", "Step an environment in the foreground, and say what is wrong");
  check->add_option("env", environment, "As in env.name")->required();
  check->add_option("settings", run.settings, "A YAML file, then key=value overrides, such as env.args.level=3");
  check->add_option("--steps", steps, "How many to take")->check(CLI::PositiveNumber)->capture_default_str();

  InspectArguments showing;
  CLI::App* inspect = app.add_subcommand("inspect", "Print one real minibatch as it was cut");
  inspect->add_option("settings", run.settings, "A YAML file, then key=value overrides, as for train");
  inspect->add_option("--sequences", showing.sequences, "How many to show as tables")
      ->check(CLI::NonNegativeNumber)
      ->capture_default_str();
  inspect->add_flag("--json", showing.json, "Print the whole minibatch as one JSON object");

  std::string listen;
  std::vector<std::string> shards;
  CLI::App* learner = app.add_subcommand("learner", "Run only the learner");
  AddRunArguments(*learner, run);
  learner->add_option("--listen", listen, "HOST:PORT or unix:PATH, for actors")->required();
  learner->add_option("--shard", shards, "A reprise-replay's address; once for each")
      ->required()
      ->allow_extra_args(false);

  std::string learner_address;
  bool evaluates = false;
  CLI::App* actor = app.add_subcommand("actor", "Run only an actor, or the evaluator");
  actor->add_option("--learner", learner_address, "The learner's address")->required();
  CLI::Option* evaluate = actor->add_flag("--evaluate", evaluates, "Be the run's evaluator");
  actor->add_option("--listen", listen, "HOST:PORT or unix:PATH, for remote environments")->excludes(evaluate);

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::Error& error) {
    return ReportExit(absl::InvalidArgumentError(std::string(error.what()) + " (see --help)"));
  }

  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);  // gRPC's own logs would repeat our errors.
  CatchStopSignals();
  if (*train) {
    const absl::StatusOr<int> code = Train(run);
    return code.ok() ? *code : ReportExit(code.status());
  }
  if (*eval) return ReportExit(Eval(scoring));
  if (*serve) return ReportExit(Serve(serving));
  if (*write) return ReportExit(Export(exporting));
  if (*check) return ReportExit(Check(environment, run, steps));
  if (*inspect) {
    const absl::StatusOr<v1::RunConfig> config = ResolveConfig(run);
    return ReportExit(config.ok() ? Inspect(*config, showing) : config.status());
  }
  if (*learner) return ReportExit(Learn(run, listen, shards));
  if (*actor) return ReportExit(evaluates ? RunEvaluator(learner_address) : RunActor(learner_address, listen));
  return ReportExit(absl::InvalidArgumentError(
      "name a command: train, eval, serve, export, check-env, inspect, learner or actor (see --help)"));
}

}  // namespace
}  // namespace reprise::cli

int main(int argc, char** argv) { return reprise::cli::Main(argc, argv); }
