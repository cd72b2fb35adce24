#ifndef ACTOR_ENVS_PLUGIN_PLUGIN_H_
#define ACTOR_ENVS_PLUGIN_PLUGIN_H_

#include <filesystem>

#include "absl/status/statusor.h"
#include "actor/envs/environment.h"

namespace reprise {

// Opens a library that implements include/reprise_plugin.h. It is closed once the kind and its copies are gone, but
// its code stays loaded.
absl::StatusOr<EnvironmentKind> LoadPlugin(const std::filesystem::path& path, Arguments& arguments);

}  // namespace reprise

#endif  // ACTOR_ENVS_PLUGIN_PLUGIN_H_
