#include "common/spec/spec.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "common/base/status.h"
#include "common/spec/agents.h"

namespace reprise {
namespace {

constexpr int64_t kMinImageSide = 36;

absl::Status CheckCount(std::string_view what, int64_t count, int64_t most) {
  if (count >= 1 && count <= most) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("expected 1 to ", most, " ", what, ", received ", count));
}

absl::Status ValidateCategories(const v1::ObservationSpec& spec) {
  const auto& categories = spec.categories();
  if (categories.empty()) return absl::OkStatus();
  if (spec.tensor().data_type() != v1::DATA_TYPE_INT32 || categories.size() != ElementCount(spec.tensor()) ||
      std::ranges::min(categories) < 1) {
    return absl::InvalidArgumentError("categories need int32 data and one positive count per element");
  }
  return CheckCount("categories", std::reduce(categories.begin(), categories.end(), int64_t{0}), kMaxCategories);
}

absl::Status ValidateObservation(const v1::ObservationSpec& spec) {
  ABSL_RETURN_IF_ERROR(Validate(spec.tensor()));
  return WithContext(ValidateCategories(spec), spec.tensor().name());
}

absl::Status ValidateActions(const v1::ActionSpec& spec) {
  if (spec.lows_size() != spec.highs_size() || spec.lows().empty() == spec.choices().empty()) {
    return absl::InvalidArgumentError("actions need either choices, or as many lows as highs");
  }
  for (const int32_t count : spec.choices()) ABSL_RETURN_IF_ERROR(CheckCount("actions", count, kMaxActions));
  for (int i = 0; i < spec.lows_size(); ++i) {
    if (spec.lows(i) <= spec.highs(i) && spec.lows(i) < INFINITY && spec.highs(i) > -INFINITY) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("element ", i, " of the action has the bounds ", spec.lows(i), " and ", spec.highs(i)));
  }
  return CheckCount("actions", std::reduce(spec.choices().begin(), spec.choices().end(), int64_t{spec.lows_size()}),
                    kMaxActions);
}

absl::Status ValidateAgents(const v1::EnvironmentSpec& spec) {
  ABSL_RETURN_IF_ERROR(CheckCount("agents", spec.agent_count(), kMaxAgents));
  if (spec.has_actions() && spec.action_count() != 0) {
    return absl::InvalidArgumentError("a spec has either action_count or actions, not both");
  }
  if (spec.agents().empty()) return ValidateActions(ActionsOf(spec, 0));
  if (spec.agents_size() != spec.agent_count()) {
    return absl::InvalidArgumentError(
        absl::StrCat("agent_count is ", spec.agent_count(), ", but ", spec.agents_size(), " agents are described"));
  }
  std::set<std::string_view> names;
  for (int agent = 0; agent < spec.agents_size(); ++agent) {
    const std::string& name = spec.agents(agent).name();
    if (name.empty() || !names.insert(name).second) {
      return absl::InvalidArgumentError(
          absl::StrCat("agents need distinct names, but agent ", agent, " is '", name, "'"));
    }
    ABSL_RETURN_IF_ERROR(WithContext(ValidateActions(ActionsOf(spec, agent)), absl::StrCat("agent '", name, "'")));
    int previous = -1;
    for (const int key : spec.agents(agent).observations()) {
      if (key > std::exchange(previous, key) && key < spec.observations_size()) continue;
      return absl::InvalidArgumentError(
          absl::StrCat("agent '", name, "' must list rising indices below ", spec.observations_size(), ", not ", key));
    }
  }
  return absl::OkStatus();
}

// What sets an agent apart.
std::string DescribeAgent(const v1::EnvironmentSpec& spec, int agent) {
  const auto& keys = spec.agents(agent).observations();
  const auto name = [&](std::string* out, int key) { out->append(spec.observations(key).tensor().name()); };
  std::string text = spec.agents(agent).name();
  if (!keys.empty()) absl::StrAppend(&text, " sees ", absl::StrJoin(keys, " and ", name));
  if (spec.agents(agent).has_actions()) absl::StrAppend(&text, " with ", Describe(ActionsOf(spec, agent)));
  return text;
}

}  // namespace

v1::TensorSpec MakeTensorSpec(std::string_view name, v1::DataType type, const std::vector<int64_t>& shape) {
  v1::TensorSpec spec;
  spec.set_name(name);
  spec.set_data_type(type);
  spec.mutable_shape()->Add(shape.begin(), shape.end());
  return spec;
}

int64_t ElementBytes(v1::DataType type) {
  switch (type) {
    case v1::DATA_TYPE_BOOL:
    case v1::DATA_TYPE_UINT8:
    case v1::DATA_TYPE_INT8:
      return 1;
    case v1::DATA_TYPE_UINT16:
    case v1::DATA_TYPE_INT16:
      return 2;
    case v1::DATA_TYPE_UINT32:
    case v1::DATA_TYPE_INT32:
    case v1::DATA_TYPE_FLOAT32:
      return 4;
    case v1::DATA_TYPE_UINT64:
    case v1::DATA_TYPE_INT64:
    case v1::DATA_TYPE_FLOAT64:
      return 8;
    default:
      return 0;
  }
}

int64_t ElementCount(const v1::TensorSpec& spec) {
  return std::reduce(spec.shape().begin(), spec.shape().end(), int64_t{1}, std::multiplies<>());
}

int64_t TensorBytes(const v1::TensorSpec& spec) { return ElementCount(spec) * ElementBytes(spec.data_type()); }

bool IsImage(const v1::ObservationSpec& spec) {
  const auto& shape = spec.tensor().shape();
  return spec.tensor().data_type() == v1::DATA_TYPE_UINT8 &&
         (shape.size() == 2 || (shape.size() == 3 && shape[2] <= 4)) && std::min(shape[0], shape[1]) >= kMinImageSide;
}

std::string Describe(const v1::TensorSpec& spec) {
  const std::string type = absl::AsciiStrToLower(absl::StripPrefix(v1::DataType_Name(spec.data_type()), "DATA_TYPE_"));
  return absl::StrCat(spec.name(), ": ", type, "[", absl::StrJoin(spec.shape(), ", "), "]");
}

std::string Describe(const v1::ObservationSpec& spec) {
  const auto& categories = spec.categories();
  if (categories.empty()) return Describe(spec.tensor());
  const bool alike = std::ranges::count(categories, categories[0]) == categories.size();
  return absl::StrCat(Describe(spec.tensor()), " of ",
                      alike ? absl::StrCat(categories[0]) : absl::StrJoin(categories, "/"), " categories");
}

std::string Describe(const v1::ActionSpec& spec) {
  if (!IsBox(spec)) return absl::StrCat(absl::StrJoin(spec.choices(), " x "), " actions");
  const auto bounds = [](const auto& all) {
    return std::ranges::count(all, all[0]) == all.size() ? absl::StrCat(all[0]) : absl::StrJoin(all, "/");
  };
  return absl::StrCat("actions float32[", spec.lows_size(), "] from ", bounds(spec.lows()), " to ",
                      bounds(spec.highs()));
}

std::string Describe(const v1::EnvironmentSpec& spec) {
  const auto describe = [](std::string* out, const v1::ObservationSpec& key) { out->append(Describe(key)); };
  std::string text = absl::StrCat("{", absl::StrJoin(spec.observations(), ", ", describe), "}");
  if (spec.has_actions()) absl::StrAppend(&text, ", ", Describe(spec.actions()));
  if (spec.action_count() > 0) absl::StrAppend(&text, ", ", spec.action_count(), " actions");
  if (spec.agent_count() > 1) absl::StrAppend(&text, ", ", spec.agent_count(), " agents");
  if (spec.turn_based()) absl::StrAppend(&text, " in turns");
  for (int agent = 0; agent < spec.agents_size(); ++agent) {
    absl::StrAppend(&text, agent == 0 ? " (" : ", ", DescribeAgent(spec, agent),
                    agent + 1 < spec.agents_size() ? "" : ")");
  }
  if (spec.has_state()) absl::StrAppend(&text, ", ", Describe(spec.state()));
  return text;
}

absl::Status Validate(const v1::TensorSpec& spec) {
  const auto refuse = [&](const auto&... reason) {
    return absl::InvalidArgumentError(absl::StrCat("'", spec.name(), "' ", reason...));
  };
  if (spec.name().empty()) return absl::InvalidArgumentError("a tensor has no name");
  if (spec.shape_size() > kMaxTensorRank) return refuse("has more than ", kMaxTensorRank, " axes");
  int64_t bytes = ElementBytes(spec.data_type());
  if (bytes == 0) return refuse("has no known data type");
  for (const int64_t size : spec.shape()) {
    if (size < 1) return refuse("has an axis of size ", size);
    if (size > kMaxTensorBytes / bytes) return refuse("is larger than ", kMaxTensorBytes, " bytes");
    bytes *= size;
  }
  return absl::OkStatus();
}

absl::Status Validate(const v1::EnvironmentSpec& spec) {
  ABSL_RETURN_IF_ERROR(CheckCount("observation keys", spec.observations_size(), kMaxObservationKeys));
  ABSL_RETURN_IF_ERROR(ValidateAgents(spec));
  if (spec.has_state()) ABSL_RETURN_IF_ERROR(ValidateObservation(spec.state()));
  std::string_view previous;
  for (const v1::ObservationSpec& observation : spec.observations()) {
    const std::string_view name = observation.tensor().name();
    ABSL_RETURN_IF_ERROR(ValidateObservation(observation));
    if (name <= previous) {
      return absl::InvalidArgumentError(absl::StrCat("observations must be distinct and in order of name, but '", name,
                                                     "' follows '", previous, "'"));
    }
    previous = name;
  }
  return absl::OkStatus();
}

absl::Status ExpectSameSpec(const v1::EnvironmentSpec& expected, const v1::EnvironmentSpec& received) {
  const std::string wanted = Describe(expected);
  const std::string got = Describe(received);
  if (wanted == got) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat("expected an environment with ", wanted, ", received ", got));
}

}  // namespace reprise
