#include "actor/open_environments.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "actor/envs/builtin_pool.h"
#include "actor/envs/preprocessing.h"
#include "actor/remote/python_pool.h"
#include "actor/remote/remote_pool.h"
#include "common/base/status.h"

namespace reprise {
namespace {

constexpr std::string_view kRemote = "remote";
constexpr std::string_view kPlugin = "plugin:";
constexpr std::string_view kPython = "python:";

bool IsPython(std::string_view name) {
  return name.starts_with("gymnasium:") || name.starts_with("pettingzoo:") || name.starts_with("openspiel:") ||
         name.starts_with(kPython);
}

// Whether it is FIRST:SECOND.
bool HasTwoParts(std::string_view text) {
  const size_t colon = text.rfind(':');
  return colon != std::string_view::npos && colon > 0 && colon + 1 < text.size();
}

bool IsWrapper(const v1::Value& wrapper) {
  if (!wrapper.has_map()) return HasTwoParts(wrapper.text());
  const auto& entries = wrapper.map().entries();
  return entries.contains("name") && std::ranges::all_of(entries, [](const auto& entry) {
           return entry.first == "name" ? HasTwoParts(entry.second.text())
                                        : entry.first == "args" && entry.second.has_map();
         });
}

absl::Status CheckPythonConfig(const v1::EnvConfig& env) {
  const std::string_view name = env.name();
  if (name.starts_with(kPython) ? !HasTwoParts(name.substr(kPython.size())) : name.ends_with(':')) {
    return absl::InvalidArgumentError(
        absl::StrCat("env.name '", name, "' is not of the form gymnasium:ID, pettingzoo:MODULE, openspiel:GAME or ",
                     "python:MODULE:FACTORY"));
  }
  for (int i = 0; i < env.wrappers_size(); ++i) {
    if (IsWrapper(env.wrappers(i))) continue;
    return absl::InvalidArgumentError(absl::StrCat(
        "entry ", i + 1,
        " of env.wrappers must be MODULE:CLASS, or a mapping with that as `name` and a mapping as `args`"));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<EnvironmentPool>> OpenPool(const PoolOptions& options) {
  const std::string_view name = options.env.name();
  if (IsPython(name)) return OpenPythonPool(options);
  if (name == kRemote) return OpenRemotePool(options);
  if (name.starts_with(kPlugin)) return OpenPluginPool(options, name.substr(kPlugin.size()));
  return OpenBuiltinPool(options);
}

}  // namespace

absl::Status CheckEnvConfig(const v1::EnvConfig& env) {
  if (!env.resize().empty() && env.resize_size() != 2) {
    return absl::InvalidArgumentError("env.resize must be a height and a width, as in [84, 84]");
  }
  if (IsPython(env.name())) return CheckPythonConfig(env);
  const auto refuse = [&](std::string_view key) {
    return absl::InvalidArgumentError(absl::StrCat(key, " does not apply to environment '", env.name(), "'"));
  };
  if (env.name() == kRemote) {
    ABSL_RETURN_IF_ERROR(RemoteArguments::Read(env, 0).status());
    if (env.frame_skip() != 1) return refuse("env.frame_skip");
  } else if (env.name() == kPlugin) {
    return absl::InvalidArgumentError("env.name 'plugin:' is not of the form plugin:PATH");
  } else if (!env.name().starts_with(kPlugin)) {
    ABSL_RETURN_IF_ERROR(FindBuiltin(env).status());
  }
  if (!env.wrappers().empty()) return refuse("env.wrappers");
  if (env.copies_per_process() != 0) return refuse("env.copies_per_process");
  return absl::OkStatus();
}

bool ShowsItsWork(const v1::EnvConfig& env) { return env.name() == "equation"; }

absl::StatusOr<std::unique_ptr<EnvironmentPool>> OpenEnvironments(const PoolOptions& options) {
  ABSL_RETURN_IF_ERROR(CheckEnvConfig(options.env));
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<EnvironmentPool> pool, OpenPool(options));
  v1::EnvConfig remaining = options.env;
  // A Python host does not even send those keys.
  if (IsPython(remaining.name())) remaining.clear_without_keys();
  return WithPreprocessing(std::move(pool), remaining);
}

}  // namespace reprise
