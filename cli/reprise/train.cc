#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "actor/open_environments.h"
#include "cli/reprise/commands.h"
#include "common/base/status.h"
#include "common/config/config.h"
#include "common/model/sharing.h"
#include "common/process/stop_signal.h"
#include "common/spec/algorithm.h"
#include "deploy/local/local_run.h"
#include "deploy/local/replay_folders.h"
#include "learner/learner.h"

namespace reprise::cli {
namespace {

// A run may be resumed or played from any working directory.
std::string Anchored(const std::string& policy) {
  std::error_code empty;
  return policy == kRandomPolicy ? policy : std::filesystem::absolute(policy, empty).string();
}

// Checks all that can be checked, and only then makes a fresh run directory if none is named.
absl::StatusOr<RunOptions> ResolveRun(const RunArguments& arguments, const v1::RunConfig& config) {
  RunOptions run{.config = config,
                 .directory = arguments.run_directory,
                 .resume = arguments.resume,
                 .deterministic = arguments.deterministic};
  if (!arguments.init_from.empty()) run.init_from = arguments.init_from;
  ABSL_RETURN_IF_ERROR(PrepareRun(run).status());
  ABSL_RETURN_IF_ERROR(CheckEnvConfig(config.env()));
  if (config.env().name() == "remote" && !config.eval().args().empty()) {
    return absl::InvalidArgumentError("eval.args does not apply to environment 'remote': the same clients evaluate");
  }
  if (run.directory.empty()) {
    ABSL_ASSIGN_OR_RETURN(const RunDirectory fresh, RunDirectory::CreateFresh(config.env().name()));
    run.directory = fresh.path();
  }
  return run;
}

std::string ShellWord(const std::string& text) {
  const auto is_plain = [](char c) { return absl::ascii_isalnum(c) || absl::StrContains("/._-+=:,@", c); };
  return std::ranges::all_of(text, is_plain) ? text
                                             : absl::StrCat("'", absl::StrReplaceAll(text, {{"'", "'\\''"}}), "'");
}

void PrintOutcome(const RunOutcome& outcome, const RunOptions& run) {
  const RunSummary& summary = outcome.summary;
  const char* wrapper = std::getenv("REPRISE_COMMAND");
  const std::string command = ShellWord(wrapper == nullptr ? "reprise" : wrapper);
  const std::string directory = ShellWord(run.directory.string());
  std::string text = absl::StrFormat("%s after %.1f s, %d steps and %d updates.",
                                     outcome.stop.empty() ? "Stopped and saved" : "Reached stop." + outcome.stop,
                                     summary.seconds, summary.env_steps, summary.updates);
  if (summary.eval_return) absl::StrAppendFormat(&text, " Best evaluation: %.4g.", *summary.eval_return);
  absl::StrAppend(&text, "\nThe result is in ", directory, ". Next:\n  ", command, " eval ", directory, "\n  ", command,
                  " train --run-dir ", directory, " --resume");
  if (!outcome.stop.empty()) absl::StrAppend(&text, " stop.", outcome.stop, "=HIGHER");
  absl::StrAppend(&text, "\n  tensorboard --logdir ", directory, "\n");
  std::cerr << text;
}

// `stored` holds other defaults than the usual ones.
absl::StatusOr<v1::RunConfig> ResolveOver(v1::RunConfig stored, const RunArguments& arguments) {
  std::optional<std::filesystem::path> file;
  std::vector<std::string> overrides;
  for (const std::string& setting : arguments.settings) {
    // A sweep's files are often named like lr=0.1/run.yaml.
    std::error_code unreadable;
    if (absl::StrContains(setting, '=') && !std::filesystem::is_regular_file(setting, unreadable)) {
      overrides.push_back(setting);
    } else if (file) {
      return absl::InvalidArgumentError(
          absl::StrCat("expected key=value after ", file->string(), ", received ", setting));
    } else {
      file = setting;
    }
  }
  if (arguments.resume) {
    ABSL_ASSIGN_OR_RETURN(stored, ReadStoredConfig(RunDirectory(arguments.run_directory)));
  }
  if (!arguments.init_from.empty()) {
    // Which inputs a model has by default depends on the release that made it.
    ABSL_ASSIGN_OR_RETURN(const v1::RunConfig source, ReadStoredConfig(RunDirectory(arguments.init_from)));
    stored.mutable_model()->set_auto_encoders(source.model().auto_encoders());
    stored.mutable_agents()->set_id_input(source.agents().id_input());
  }
  KeyOrigins origins;
  ABSL_ASSIGN_OR_RETURN(v1::RunConfig config, LoadConfig(stored, file, overrides, &origins));
  ABSL_RETURN_IF_ERROR(ValidateConfig(config, origins));
  config.mutable_eval()->set_opponent(Anchored(config.eval().opponent()));
  for (auto& [agent, policy] : *config.mutable_agents()->mutable_policies()) policy.set_text(Anchored(policy.text()));
  return config;
}

}  // namespace

absl::StatusOr<v1::RunConfig> ResolveConfig(const RunArguments& arguments) { return ResolveOver({}, arguments); }

absl::StatusOr<int> Train(const RunArguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(v1::RunConfig config, ResolveConfig(arguments));
  const bool is_remote = config.env().name() == "remote";
  if (is_remote) {
    // One address is all that most clients need.
    v1::RunConfig one_actor;
    one_actor.mutable_actor()->set_count(1);
    ABSL_ASSIGN_OR_RETURN(config, ResolveOver(one_actor, arguments));
  }
  ABSL_ASSIGN_OR_RETURN(const RunOptions run, ResolveRun(arguments, config));
  LocalRun local{.config_yaml = ToYaml(config),
                 .learner_arguments = {"--run-dir", run.directory},
                 .actors = config.actor().count(),
                 .shards = config.replay().shards(),
                 .evaluator = config.eval().enabled() && !is_remote,
                 .logs = RunDirectory(run.directory).logs()};
  if (run.resume) local.learner_arguments.emplace_back("--resume");
  if (run.deterministic) local.learner_arguments.emplace_back("--deterministic");
  if (run.init_from) local.learner_arguments.insert(local.learner_arguments.end(), {"--init-from", *run.init_from});
  const RunDirectory directory(run.directory);
  ABSL_RETURN_IF_ERROR(directory.Lock().status());  // The snapshots of a run that is still going are its own.
  if (!IsOnPolicy(config.algorithm()) && config.replay().snapshot_seconds() > 0) {
    ABSL_ASSIGN_OR_RETURN(local.snapshots, ChooseReplayFolder(directory, config, run.resume));
    local.snapshot_seconds = config.replay().snapshot_seconds();
  }
  absl::StatusOr<int> code = RunLocally(local);
  if (const auto lock = directory.Lock(); lock.ok()) RemoveStaleReplayFolders(directory);
  return code;
}

absl::Status Learn(RunArguments arguments, const std::string& listen_address,
                   const std::vector<std::string>& shard_addresses) {
  arguments.settings.push_back(absl::StrCat("replay.shards=", shard_addresses.size()));
  ABSL_ASSIGN_OR_RETURN(const v1::RunConfig config, ResolveConfig(arguments));
  ABSL_ASSIGN_OR_RETURN(const RunOptions run, ResolveRun(arguments, config));
  const absl::StatusOr<RunOutcome> outcome = RunLearner({run, listen_address, shard_addresses});
  if (absl::IsCancelled(outcome.status()) && StopRequested()) return absl::OkStatus();
  if (outcome.ok()) PrintOutcome(*outcome, run);
  return outcome.status();
}

}  // namespace reprise::cli
