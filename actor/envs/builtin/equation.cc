// The equation solver is a plugin (actor/envs/equation), so that only its users load SymEngine's 120 MB.
#include <filesystem>

#include "actor/envs/builtin/list.h"
#include "actor/envs/plugin/plugin.h"

namespace reprise {

EnvironmentKind DescribeEquation(Arguments& arguments) {
  const std::filesystem::path root = std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
  absl::StatusOr<EnvironmentKind> kind = LoadPlugin(root / "lib/libreprise_equation.so", arguments);
  if (kind.ok()) return *std::move(kind);
  arguments.Refuse(kind.status());
  return {};
}

}  // namespace reprise
