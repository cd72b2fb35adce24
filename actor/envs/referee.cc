#include "actor/envs/referee.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "absl/log/absl_check.h"
#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/spec/spec.h"

namespace reprise {
namespace {

constexpr int kMaxGroupCopies = 1 << 16;
constexpr int64_t kMaxStepBytes = 500 << 20;

struct BadElement {
  int64_t index;
  std::string what;
};

// The model computes in float32, so a larger double is as bad as infinity.
template <typename T>
bool IsFinite(T value) {
  return std::abs(value) <= std::numeric_limits<float>::max();
}

template <typename T>
absl::Span<const T> View(const std::vector<std::byte>& bytes) {
  return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
}

template <typename T, typename Accept>
std::optional<BadElement> FindRejected(absl::Span<const T> values, Accept accept, std::string_view wanted) {
  const auto bad = std::ranges::find_if_not(values, accept);
  if (bad == values.end()) return std::nullopt;
  return BadElement{bad - values.begin(), absl::StrCat("is ", +*bad, ", expected ", wanted)};
}

std::optional<BadElement> FindNonBoolean(absl::Span<const uint8_t> values) {
  return FindRejected(values, [](uint8_t value) { return value <= 1; }, "0 or 1");
}

template <typename T>
std::optional<BadElement> FindNonFinite(absl::Span<const T> values) {
  return FindRejected(values, [](T value) { return IsFinite(value); }, "a finite float32 number");
}

std::optional<BadElement> FindBadCategory(absl::Span<const int32_t> values, absl::Span<const int32_t> counts) {
  for (int64_t index = 0; index < values.size();) {
    for (const int32_t count : counts) {
      if (values[index] < 0 || values[index] >= count) {
        return BadElement{index, absl::StrCat("is category ", values[index], ", expected 0 to ", count - 1)};
      }
      ++index;
    }
  }
  return std::nullopt;
}

std::optional<BadElement> FindBadElement(const v1::ObservationSpec& spec, const std::vector<std::byte>& bytes) {
  if (!spec.categories().empty()) return FindBadCategory(View<int32_t>(bytes), spec.categories());
  switch (spec.tensor().data_type()) {
    case v1::DATA_TYPE_FLOAT32:
      return FindNonFinite(View<float>(bytes));
    case v1::DATA_TYPE_FLOAT64:
      return FindNonFinite(View<double>(bytes));
    case v1::DATA_TYPE_BOOL:
      return FindNonBoolean(View<uint8_t>(bytes));
    default:
      return std::nullopt;
  }
}

}  // namespace

absl::Status CheckGroupSize(const v1::EnvironmentSpec& spec, int copies) {
  int64_t bytes = spec.action_count() + sizeof(float) + 2;
  for (const v1::ObservationSpec& observation : spec.observations()) bytes += TensorBytes(observation.tensor());
  const int64_t most = std::min<int64_t>(kMaxGroupCopies, kMaxStepBytes / (bytes * spec.agent_count()));
  if (copies >= 1 && copies <= most) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("expected 1 to ", most, " copies in one process, received ", copies,
                                                 " (a step of all of them must fit in ", kMaxStepBytes >> 20, " MiB)"));
}

Referee::Referee(const v1::EnvConfig& env, const v1::EnvironmentSpec& spec, int first_copy, int copies)
    : name_(env.name()),
      step_limit_(env.max_episode_steps()),
      spec_(spec),
      first_copy_(first_copy),
      agents_(spec.agent_count()),
      action_count_(spec.action_count()),
      commands_(copies),
      over_(copies),
      episodes_(copies),
      steps_(copies) {
  const int64_t slots = copies * agents_;
  for (const v1::ObservationSpec& observation : spec.observations()) {
    step_.observations.emplace_back(slots * TensorBytes(observation.tensor()));
  }
  step_.legal.assign(slots * action_count_, 1);
  step_.present.assign(slots, 1);
  step_.standing.resize(slots);
  step_.reward.resize(slots);
  Reset();
}

absl::Status Referee::Act(absl::Span<const int32_t> actions) {
  ABSL_CHECK_EQ(actions.size(), step_.present.size());
  for (int64_t slot = 0; slot < actions.size(); ++slot) {
    if (step_.present[slot] == 0 || step_.standing[slot] != v1::STANDING_RUNNING) continue;
    const int32_t action = actions[slot];
    if (action < 0 || action >= action_count_ || step_.legal[slot * action_count_ + action] == 0) {
      return Fault(slot, absl::StrCat("action ", action, " is not legal"));
    }
  }
  for (int copy = 0; copy < copies(); ++copy) Command(copy, over(copy));
  ClearStep();
  return absl::OkStatus();
}

void Referee::Reset() {
  for (int copy = 0; copy < copies(); ++copy) Command(copy, true);
  ClearStep();
}

void Referee::Command(int copy, bool reset) {
  if (reset) {
    ++episodes_[copy];
    steps_[copy] = 0;
    commands_[copy] = v1::COMMAND_RESET;
  } else {
    commands_[copy] = ++steps_[copy] == step_limit_ ? v1::COMMAND_LAST_STEP : v1::COMMAND_STEP;
  }
}

void Referee::ClearStep() {
  std::ranges::fill(step_.standing, uint8_t{v1::STANDING_RUNNING});
  std::ranges::fill(step_.reward, 0.0F);
  step_.infos.clear();
}

absl::Status Referee::Review() {
  ABSL_RETURN_IF_ERROR(CheckObservations());
  if (const auto bad = FindNonBoolean(step_.present)) return Fault(bad->index, "its presence " + bad->what);
  if (const auto bad = FindNonBoolean(step_.legal)) {
    return Fault(bad->index / action_count_, "an element of the action mask " + bad->what);
  }
  if (const auto bad = FindNonFinite<float>(step_.reward)) return Fault(bad->index, "the reward " + bad->what);
  for (int copy = 0; copy < copies(); ++copy) ABSL_RETURN_IF_ERROR(ReviewCopy(copy));
  // An info of NaN or infinity is a common way to say "does not apply", and would spoil every mean.
  std::erase_if(step_.infos,
                [&](const Timestep::Info& info) { return !over(info.copy) || !std::isfinite(info.value); });
  return absl::OkStatus();
}

absl::Status Referee::CheckObservations() const {
  for (int key = 0; key < spec_.observations_size(); ++key) {
    if (const auto bad = FindBadElement(spec_.observations(key), step_.observations[key])) {
      const v1::TensorSpec& tensor = spec_.observations(key).tensor();
      const int64_t elements = ElementCount(tensor);
      return Fault(bad->index / elements,
                   absl::StrCat("element ", bad->index % elements, " of '", tensor.name(), "' ", bad->what));
    }
  }
  return absl::OkStatus();
}

absl::Status Referee::ReviewCopy(int copy) {
  const uint8_t command = commands_[copy];
  bool running = false;
  for (int64_t slot = copy * agents_; slot < (copy + 1) * agents_; ++slot) {
    uint8_t& standing = step_.standing[slot];
    if (standing < v1::STANDING_RUNNING || standing > v1::STANDING_TRUNCATED) {
      return Fault(slot, absl::StrCat("the standing is ", +standing, ", expected 1, 2 or 3"));
    }
    if (command == v1::COMMAND_RESET) step_.reward[slot] = 0;
    if (step_.present[slot] == 0 || standing != v1::STANDING_RUNNING) continue;
    if (command == v1::COMMAND_LAST_STEP) {
      standing = v1::STANDING_TRUNCATED;
      continue;
    }
    running = true;
    const uint8_t* legal = &step_.legal[slot * action_count_];
    if (std::none_of(legal, legal + action_count_, [](uint8_t allowed) { return allowed != 0; })) {
      return Fault(slot, "the action mask is empty, but the agent must act");
    }
  }
  if (!running && command == v1::COMMAND_RESET) {
    return absl::InvalidArgumentError(absl::StrCat(Where(copy), ": no agent is running after the reset"));
  }
  over_[copy] = running ? 0 : 1;
  return absl::OkStatus();
}

std::string Referee::Where(int copy) const {
  return absl::StrCat("environment '", name_, "', copy ", first_copy_ + copy, ", episode ", episodes_[copy], ", step ",
                      steps_[copy]);
}

absl::Status Referee::Fault(int64_t slot, std::string_view what) const {
  return absl::InvalidArgumentError(
      absl::StrCat(Where(static_cast<int>(slot / agents_)), ", agent ", slot % agents_, ": ", what));
}

}  // namespace reprise
