// The equation solver is a plugin (actor/envs/equation), so that only its users load SymEngine's 120 MB.
#include "actor/envs/builtin/list.h"
#include "actor/envs/plugin/plugin.h"
#include "common/base/installed_file.h"

namespace reprise {

EnvironmentKind DescribeEquation(Arguments& arguments) {
  absl::StatusOr<EnvironmentKind> kind = LoadPlugin(InstalledFile("lib/libreprise_equation.so"), arguments);
  if (kind.ok()) return *std::move(kind);
  arguments.Refuse(kind.status());
  return {};
}

}  // namespace reprise
