#ifndef ACTOR_ENVS_PLUGIN_PLUGIN_SPEC_H_
#define ACTOR_ENVS_PLUGIN_PLUGIN_SPEC_H_

#include <vector>

#include "absl/status/statusor.h"
#include "include/reprise_plugin.h"
#include "reprise/v1/tensor.pb.h"

namespace reprise {

struct PluginSpec {
  v1::EnvironmentSpec spec;
  // Where each of the library's observations lies in `spec`, which has them in order of name.
  std::vector<int> keys;
};

// The result is valid.
absl::StatusOr<PluginSpec> ReadPluginSpec(const RepriseSpec& described);

}  // namespace reprise

#endif  // ACTOR_ENVS_PLUGIN_PLUGIN_SPEC_H_
