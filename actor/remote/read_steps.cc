#include "actor/remote/read_steps.h"

#include <algorithm>
#include <cstring>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/spec/spec.h"

namespace reprise {
namespace {

constexpr int64_t kMaxInfosPerCopy = 1024;
constexpr size_t kMaxInfoNameBytes = 256;

template <typename T>
bool CopyWhole(std::string_view bytes, std::vector<T>& array) {
  if (bytes.size() != array.size() * sizeof(T)) return false;
  std::memcpy(array.data(), bytes.data(), bytes.size());
  return true;
}

template <typename T>
absl::Status CopyOptional(std::string_view name, std::string_view bytes, T otherwise, std::vector<T>& array) {
  if (bytes.empty()) {
    std::ranges::fill(array, otherwise);
  } else if (!CopyWhole(bytes, array)) {
    return absl::InvalidArgumentError(
        absl::StrCat("expected 0 or ", array.size() * sizeof(T), " bytes of '", name, "', received ", bytes.size()));
  }
  return absl::OkStatus();
}

absl::Status CopyObservations(const v1::Steps& steps, const v1::EnvironmentSpec& spec, Timestep& step) {
  if (steps.observations_size() != spec.observations_size()) {
    return absl::InvalidArgumentError(
        absl::StrCat("expected ", spec.observations_size(), " observations, received ", steps.observations_size()));
  }
  for (int key = 0; key < spec.observations_size(); ++key) {
    if (CopyWhole(steps.observations(key), step.observations[key])) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("expected ", step.observations[key].size(), " bytes for ", step.present.size(), " x ",
                     Describe(spec.observations(key).tensor()), ", received ", steps.observations(key).size()));
  }
  if (!spec.has_state() || CopyWhole(steps.state(), step.observations.back())) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("expected ", step.observations.back().size(), " bytes for ",
                                                 step.present.size() / spec.agent_count(), " x ",
                                                 Describe(spec.state().tensor()), ", received ", steps.state().size()));
}

absl::Status CopyInfos(const v1::Steps& steps, int copies, Timestep& step) {
  if (steps.infos_size() > kMaxInfosPerCopy * copies) {
    return absl::InvalidArgumentError(
        absl::StrCat("expected at most ", kMaxInfosPerCopy, " infos a copy, received ", steps.infos_size()));
  }
  for (const v1::Info& info : steps.infos()) {
    if (info.copy() < 0 || info.copy() >= copies || info.name().empty() || info.name().size() > kMaxInfoNameBytes) {
      return absl::InvalidArgumentError(absl::StrCat("an info needs a copy below ", copies, " and a name of 1 to ",
                                                     kMaxInfoNameBytes, " bytes, received ", info.copy(), " and '",
                                                     info.name().substr(0, kMaxInfoNameBytes), "'"));
    }
    step.infos.push_back({info.copy(), info.name(), info.value()});
  }
  return absl::OkStatus();
}

absl::Status CopySteps(const v1::Steps& steps, const v1::EnvironmentSpec& spec, int copies, Timestep& step) {
  ABSL_RETURN_IF_ERROR(CopyObservations(steps, spec, step));
  ABSL_RETURN_IF_ERROR(CopyOptional("rewards", steps.rewards(), 0.0F, step.reward));
  ABSL_RETURN_IF_ERROR(CopyOptional("standings", steps.standings(), uint8_t{v1::STANDING_RUNNING}, step.standing));
  ABSL_RETURN_IF_ERROR(CopyOptional("legal", steps.legal(), uint8_t{1}, step.legal));
  ABSL_RETURN_IF_ERROR(CopyOptional("present", steps.present(), uint8_t{1}, step.present));
  return CopyInfos(steps, copies, step);
}

}  // namespace

absl::Status ReadSteps(const v1::Steps& steps, const v1::EnvironmentSpec& spec, Referee& referee) {
  const absl::Status copied = CopySteps(steps, spec, referee.copies(), referee.step());
  return copied.ok() ? referee.Review() : WithContext(copied, referee.Where(0));
}

}  // namespace reprise
