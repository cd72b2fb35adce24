#include "common/spec/spec.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "common/base/status.h"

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

std::string Describe(const v1::EnvironmentSpec& spec) {
  const auto describe = [](std::string* out, const v1::ObservationSpec& observation) {
    absl::StrAppend(out, Describe(observation.tensor()));
    if (observation.categories().empty()) return;
    absl::StrAppend(out, " of ", absl::StrJoin(observation.categories(), "/"), " categories");
  };
  return absl::StrCat("{", absl::StrJoin(spec.observations(), ", ", describe), "}, ", spec.action_count(), " actions",
                      spec.agent_count() == 1 ? "" : absl::StrCat(", ", spec.agent_count(), " agents"));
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
  ABSL_RETURN_IF_ERROR(CheckCount("actions", spec.action_count(), kMaxActions));
  ABSL_RETURN_IF_ERROR(CheckCount("agents", spec.agent_count(), kMaxAgents));
  ABSL_RETURN_IF_ERROR(CheckCount("observation keys", spec.observations_size(), kMaxObservationKeys));
  std::string_view previous;
  for (const v1::ObservationSpec& observation : spec.observations()) {
    const std::string_view name = observation.tensor().name();
    ABSL_RETURN_IF_ERROR(Validate(observation.tensor()));
    ABSL_RETURN_IF_ERROR(WithContext(ValidateCategories(observation), name));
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
