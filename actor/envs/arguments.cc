#include "actor/envs/arguments.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/status.h"
#include "common/config/nearest.h"
#include "nlohmann/json.hpp"

namespace reprise {
namespace {

nlohmann::json ToJson(const v1::Value& value) {
  if (value.has_boolean()) return value.boolean();
  if (value.has_integer()) return value.integer();
  if (value.has_real()) return value.real();
  if (value.has_text()) return value.text();
  nlohmann::json json;
  if (value.has_list()) json = nlohmann::json::array();
  if (value.has_map()) json = nlohmann::json::object();
  for (const v1::Value& item : value.list().items()) json.push_back(ToJson(item));
  for (const auto& [key, entry] : value.map().entries()) json[key] = ToJson(entry);
  return json;
}

}  // namespace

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

std::optional<std::string> Arguments::Text(const std::string& name) {
  known_.push_back(name);
  const auto given = env_.args().find(name);
  if (given == env_.args().end()) return std::nullopt;
  if (given->second.has_text()) return given->second.text();
  return ToJson(given->second).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

void Arguments::Refuse(const absl::Status& reason) {
  refusal_.Update(WithContext(reason, absl::StrCat("environment '", env_.name(), "'")));
}

absl::Status Arguments::Finish() const {
  ABSL_RETURN_IF_ERROR(refusal_);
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
