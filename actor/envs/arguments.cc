#include "actor/envs/arguments.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/config/nearest.h"

namespace reprise {

int Arguments::Integer(const std::string& name, int otherwise, int least, int most) {
  known_.push_back(name);
  const auto given = env_.args().find(name);
  if (given == env_.args().end()) return otherwise;
  const v1::Value& value = given->second;
  if (value.has_integer() && value.integer() >= least && value.integer() <= most) {
    return static_cast<int>(value.integer());
  }
  status_.Update(absl::InvalidArgumentError(absl::StrCat("argument '", name, "' of environment '", env_.name(),
                                                         "' must be a whole number from ", least, " to ", most)));
  return otherwise;
}

absl::Status Arguments::Finish() const {
  for (const auto& [name, value] : env_.args()) {
    if (std::ranges::find(known_, name) != known_.end()) continue;
    const std::string hint = known_.empty() ? "it takes none"
                                            : absl::StrCat("did you mean '", Nearest(name, known_), "'? It takes ",
                                                           absl::StrJoin(known_, ", "));
    return absl::InvalidArgumentError(
        absl::StrCat("environment '", env_.name(), "' has no argument '", name, "'; ", hint));
  }
  return status_;
}

}  // namespace reprise
