#include <initializer_list>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/status.h"
#include "common/config/config.h"
#include "common/config/emit.h"
#include "common/config/fields.h"
#include "common/config/yaml_tree.h"

namespace reprise {
namespace {

using google::protobuf::Message;

// Says `problem`, and where those of `keys` that the user set came from.
absl::Status Refuse(const KeyOrigins& origins, std::initializer_list<std::string> keys, std::string problem) {
  for (const std::string& key : keys) {
    if (origins.contains(key)) absl::StrAppend(&problem, "\n  ", origins.at(key), " sets ", key);
  }
  return absl::InvalidArgumentError(problem);
}

absl::Status CheckReplay(const v1::RunConfig& config, const KeyOrigins& origins) {
  const v1::ReplayConfig& replay = config.replay();
  const int64_t loss_rows = int64_t{replay.window_rows()} - replay.burn_in_rows() - 1;
  if (loss_rows < 1) {
    return Refuse(origins, {"replay.window_rows", "replay.burn_in_rows"},
                  absl::StrCat("replay.window_rows (", replay.window_rows(), ") must be at least replay.burn_in_rows (",
                               replay.burn_in_rows(), ") + 2, or no row is left to learn from"));
  }
  if (replay.period_rows() > loss_rows) {
    return Refuse(origins, {"replay.period_rows", "replay.window_rows", "replay.burn_in_rows"},
                  absl::StrCat("replay.period_rows (", replay.period_rows(),
                               ") must be at most replay.window_rows - replay.burn_in_rows - 1 (", loss_rows,
                               "), or some rows miss every loss"));
  }
  if (replay.min_items() > replay.capacity_items()) {
    return Refuse(origins, {"replay.min_items", "replay.capacity_items"},
                  absl::StrCat("replay.min_items (", replay.min_items(), ") must be at most replay.capacity_items (",
                               replay.capacity_items(), "), or learning never starts"));
  }
  const int64_t streams = int64_t{config.actor().count()} * config.actor().env_copies();
  if (streams < replay.shards()) {
    return Refuse(origins, {"replay.shards", "actor.count", "actor.env_copies"},
                  absl::StrCat("replay.shards (", replay.shards(), ") must be at most actor.count x actor.env_copies (",
                               streams, "), or a shard stays empty"));
  }
  return absl::OkStatus();
}

// A key that was changed but has no effect would let the user believe that it had one.
absl::Status CheckApplicable(const v1::RunConfig& config, const KeyOrigins& origins) {
  const v1::RunConfig& defaults = v1::RunConfig::default_instance();
  const bool prioritized = config.replay().sampling() == v1::SAMPLING_PRIORITIZED;
  const bool python = absl::StrContains(config.env().name(), ':');
  const struct {
    const char* key;
    bool changed;
    bool applies;
    const char* cause;
    const char* needs;
  } rules[] = {
      {"replay.priority_exponent", config.replay().priority_exponent() != defaults.replay().priority_exponent(),
       prioritized, "replay.sampling", "with replay.sampling=prioritized"},
      {"replay.importance_exponent", config.replay().importance_exponent() != defaults.replay().importance_exponent(),
       prioritized, "replay.sampling", "with replay.sampling=prioritized"},
      {"learner.priority_max_share", config.learner().priority_max_share() != defaults.learner().priority_max_share(),
       prioritized, "replay.sampling", "with replay.sampling=prioritized"},
      {"replay.ratio", config.replay().ratio() != defaults.replay().ratio() && config.replay().ratio() != 0,
       config.replay().sampling() != v1::SAMPLING_FIFO, "replay.sampling", "where replay.sampling is not fifo"},
      {"env.wrappers", !config.env().wrappers().empty(), python, "env.name", "to Python environments"},
      {"env.copies_per_process", config.env().copies_per_process() != defaults.env().copies_per_process(), python,
       "env.name", "to Python environments"},
      {"stop.eval_return", config.stop().has_eval_return(), config.eval().enabled(), "eval.enabled",
       "with eval.enabled=true (stop.eval_return=null unsets it)"},
  };
  for (const auto& rule : rules) {
    if (rule.changed && !rule.applies) {
      return Refuse(origins, {rule.key, rule.cause}, absl::StrCat(rule.key, " applies only ", rule.needs));
    }
  }
  return absl::OkStatus();
}

void ListFixedChanges(const Message& stored, const Message& requested, const std::string& prefix, bool all_fixed,
                      std::vector<std::string>& changes) {
  const auto& reflection = *stored.GetReflection();
  for (int i = 0; i < stored.GetDescriptor()->field_count(); ++i) {
    const auto& field = *stored.GetDescriptor()->field(i);
    const bool fixed = all_fixed || field.options().GetExtension(v1::fixed);
    const std::string key = absl::StrCat(prefix, field.name());
    if (IsSection(field)) {
      ListFixedChanges(reflection.GetMessage(stored, &field), reflection.GetMessage(requested, &field), key + ".",
                       fixed, changes);
    } else if (fixed) {
      const std::string before = ToYamlLine(GetField(stored, field));
      const std::string after = ToYamlLine(GetField(requested, field));
      if (before != after) changes.push_back(absl::StrCat(key, " from ", before, " to ", after));
    }
  }
}

}  // namespace

absl::Status ValidateConfig(const v1::RunConfig& config, const KeyOrigins& origins) {
  if (config.env().name().empty()) {
    return absl::InvalidArgumentError("env.name is required, as in env.name=gymnasium:CartPole-v1");
  }
  ABSL_RETURN_IF_ERROR(CheckReplay(config, origins));
  ABSL_RETURN_IF_ERROR(CheckApplicable(config, origins));
  if (ToYaml(config).size() > kMaxYamlBytes) {  // The run could never be read back.
    return absl::InvalidArgumentError(
        absl::StrCat("the whole configuration is over the limit of ", kMaxYamlBytes / 1024, " KiB"));
  }
  return absl::OkStatus();
}

absl::Status CheckResumable(const v1::RunConfig& stored, const v1::RunConfig& requested) {
  std::vector<std::string> changes;
  ListFixedChanges(stored, requested, "", /*all_fixed=*/false, changes);
  if (changes.empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("a resumed run cannot change what its checkpoints depend on: ", absl::StrJoin(changes, "; ")));
}

}  // namespace reprise
