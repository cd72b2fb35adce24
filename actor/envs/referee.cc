#include "actor/envs/referee.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "absl/log/absl_check.h"
#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/spec/agents.h"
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

bool IsPlaying(uint8_t standing) { return standing == v1::STANDING_RUNNING || standing == v1::STANDING_WAITING; }
bool HasEnded(uint8_t standing) { return standing == v1::STANDING_TERMINATED || standing == v1::STANDING_TRUNCATED; }

}  // namespace

absl::Status CheckGroupSize(const v1::EnvironmentSpec& spec, int copies) {
  int64_t bytes = MaskWidth(spec) + sizeof(int32_t) * ActionWords(spec) + sizeof(float) + 2;
  for (const v1::ObservationSpec& observation : spec.observations()) bytes += TensorBytes(observation.tensor());
  bytes = bytes * spec.agent_count() + (spec.has_state() ? TensorBytes(spec.state().tensor()) : 0);
  const int64_t most = std::min<int64_t>(kMaxGroupCopies, kMaxStepBytes / bytes);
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
      action_words_(ActionWords(spec)),
      mask_width_(MaskWidth(spec)),
      commands_(copies),
      over_(copies),
      last_standing_(copies * agents_),
      episodes_(copies),
      steps_(copies) {
  const int64_t slots = copies * agents_;
  for (const v1::ObservationSpec& observation : spec.observations()) {
    step_.observations.emplace_back(slots * TensorBytes(observation.tensor()));
  }
  if (spec.has_state()) step_.observations.emplace_back(copies * TensorBytes(spec.state().tensor()));
  const bool alike = std::ranges::none_of(spec.agents(), [](const auto& agent) { return agent.has_actions(); });
  for (int agent = 0; agent < (alike ? 1 : agents_); ++agent) rules_.emplace_back(ActionsOf(spec, agent));
  step_.legal.assign(slots * mask_width_, 1);
  step_.present.assign(slots, 1);
  step_.standing.resize(slots);
  step_.reward.resize(slots);
  Reset();
}

absl::Status Referee::Act(absl::Span<const int32_t> actions) {
  ABSL_CHECK_EQ(actions.size(), step_.present.size() * action_words_);
  for (int64_t slot = 0, agent = 0; slot < step_.present.size(); ++slot, agent = agent + 1 < agents_ ? agent + 1 : 0) {
    if (step_.present[slot] == 0 || step_.standing[slot] != v1::STANDING_RUNNING) continue;
    const int32_t* action = &actions[slot * action_words_];
    const int word = rules(agent).FindIllegalWord(action, &step_.legal[slot * mask_width_]);
    if (word >= 0) return Fault(slot, rules(agent).ExplainIllegalWord(action, word));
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
    std::fill_n(&step_.present[copy * agents_], agents_, uint8_t{1});
    std::fill_n(&last_standing_[copy * agents_], agents_, uint8_t{v1::STANDING_UNSPECIFIED});
  } else {
    commands_[copy] = ++steps_[copy] == step_limit_ ? v1::COMMAND_LAST_STEP : v1::COMMAND_STEP;
  }
}

void Referee::ClearStep() {
  std::ranges::fill(step_.standing, uint8_t{v1::STANDING_RUNNING});
  std::ranges::fill(step_.reward, 0.0F);
  step_.infos.clear();
  step_.rendering.reset();
  for (int64_t slot = 0; slot < last_standing_.size(); ++slot) {
    if (HasEnded(last_standing_[slot])) step_.present[slot] = 0;
  }
}

absl::Status Referee::Review() {
  ABSL_RETURN_IF_ERROR(CheckObservations());
  ABSL_RETURN_IF_ERROR(CheckRendering());
  if (const auto bad = FindNonBoolean(step_.present)) return Fault(bad->index, "its presence " + bad->what);
  if (const auto bad = FindNonBoolean(step_.legal)) {
    return Fault(bad->index / mask_width_, "an element of the action mask " + bad->what);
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
  if (!spec_.has_state()) return absl::OkStatus();
  const auto bad = FindBadElement(spec_.state(), step_.observations.back());
  if (!bad) return absl::OkStatus();
  const int64_t elements = ElementCount(spec_.state().tensor());
  return absl::InvalidArgumentError(absl::StrCat(Where(static_cast<int>(bad->index / elements)), ": element ",
                                                 bad->index % elements, " of the state ", bad->what));
}

absl::Status Referee::CheckRendering() const {
  if (!step_.rendering || step_.rendering->pixels().empty()) return absl::OkStatus();
  const int64_t height = step_.rendering->height();
  const int64_t width = step_.rendering->width();
  const size_t bytes = step_.rendering->pixels().size();
  if (height > 0 && bytes % 3 == 0 && height * width == bytes / 3) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(Where(0), ": a picture of ", height, " x ", width, " x 3 cannot have ", bytes, " bytes"));
}

absl::Status Referee::ReviewCopy(int copy) {
  const uint8_t command = commands_[copy];
  bool running = false;
  int64_t waiting = -1;
  for (int64_t agent = 0, slot = copy * agents_; agent < agents_; ++agent, ++slot) {
    uint8_t& standing = step_.standing[slot];
    uint8_t& present = step_.present[slot];
    if (standing == v1::STANDING_WAITING && !spec_.turn_based()) {
      return Fault(slot, "it is waiting, but the spec does not say that the game is turn-based");
    }
    if (standing < v1::STANDING_RUNNING || standing > v1::STANDING_WAITING) {
      return Fault(slot, absl::StrCat("the standing is ", +standing, ", expected ",
                                      spec_.turn_based() ? "1, 2, 3 or 4" : "1, 2 or 3"));
    }
    if (command == v1::COMMAND_RESET) step_.reward[slot] = 0;
    if (present == 0 && IsPlaying(last_standing_[slot])) {
      present = 1;
      if (!HasEnded(standing)) standing = v1::STANDING_TERMINATED;
    } else if (HasEnded(standing) && HasEnded(last_standing_[slot])) {
      present = 0;
    }
    if (present == 0) continue;
    running |= standing == v1::STANDING_RUNNING;
    if (standing == v1::STANDING_WAITING) waiting = slot;
    if (command == v1::COMMAND_LAST_STEP && IsPlaying(standing)) {
      // No value is ever learnt for what an agent sees out of turn, so one that waits is left with its last turn's.
      present = standing == v1::STANDING_RUNNING;
      standing = v1::STANDING_TRUNCATED;
    }
    last_standing_[slot] = standing;
    if (standing != v1::STANDING_RUNNING) continue;
    const int choice = rules(agent).FindEmptyChoice(&step_.legal[slot * mask_width_]);
    if (choice >= 0) return Fault(slot, rules(agent).ExplainEmptyChoice(choice));
  }
  if (!running && waiting >= 0) return Fault(waiting, "it is waiting for its turn, but no agent is running");
  if (!running && command == v1::COMMAND_RESET) {
    return absl::InvalidArgumentError(absl::StrCat(Where(copy), ": no agent is running after the reset"));
  }
  over_[copy] = running && command != v1::COMMAND_LAST_STEP ? 0 : 1;
  return absl::OkStatus();
}

std::string Referee::Where(int copy) const {
  return absl::StrCat("environment '", name_, "', copy ", first_copy_ + copy, ", episode ", episodes_[copy], ", step ",
                      steps_[copy]);
}

absl::Status Referee::Fault(int64_t slot, std::string_view what) const {
  const int agent = static_cast<int>(slot % agents_);
  const std::string name =
      spec_.agents().empty() ? absl::StrCat(agent) : absl::StrCat("'", AgentName(spec_, agent), "'");
  return absl::InvalidArgumentError(
      absl::StrCat(Where(static_cast<int>(slot / agents_)), ", agent ", name, ": ", what));
}

}  // namespace reprise
