#include "cli/reprise/survey.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/spec/agents.h"

namespace reprise::cli {

bool IsRunning(const Timestep& step, int copy, int agents) {
  for (int slot = copy * agents; slot < (copy + 1) * agents; ++slot) {
    if (step.present[slot] != 0 && step.standing[slot] == v1::STANDING_RUNNING) return true;
  }
  return false;
}

void Survey::Range::Add(double value) {
  ++count;
  sum += value;
  least = std::min(least, value);
  most = std::max(most, value);
}

std::string Survey::Range::Describe() const {
  if (least == most) return absl::StrFormat("always %.6g", least);
  return absl::StrFormat("%.4g on average, from %.6g to %.6g", sum / static_cast<double>(count), least, most);
}

Survey::Survey(v1::EnvironmentSpec spec)
    : spec_(std::move(spec)), keys_(spec_.observations_size() + (spec_.has_state() ? 1 : 0)) {
  for (int agent = 0; agent < spec_.agent_count(); ++agent) agents_.push_back({.keys = KeysOf(spec_, agent)});
}

void Survey::Add(const Timestep& step) {
  if (++length_ > 0) ++steps_;
  size_t fingerprint = absl::HashOf(step.present, step.reward);
  for (int slot = 0; slot < agents_.size(); ++slot) {
    Agent& agent = agents_[slot];
    agent.earned += step.reward[slot];
    paid_ |= step.reward[slot] != 0;
    agent.paid_after_end |= agent.has_ended && step.reward[slot] != 0;
    if (step.present[slot] == 0 || step.standing[slot] == v1::STANDING_WAITING) continue;
    agent.has_ended = step.standing[slot] != v1::STANDING_RUNNING;
    if (!agent.has_ended) ++agent.turns;
    fingerprint = absl::HashOf(fingerprint, slot, step.standing[slot]);
    for (const int key : agent.keys) See(step, key, slot, spec_.agent_count(), fingerprint);
  }
  if (spec_.has_state()) See(step, spec_.observations_size(), 0, 1, fingerprint);
  if (steps_ < kComparedSteps) fingerprints_.push_back(fingerprint);
  if (!IsRunning(step, 0, spec_.agent_count())) EndEpisode(step);
}

void Survey::See(const Timestep& step, int key, int slot, int slots, size_t& fingerprint) {
  const size_t size = step.observations[key].size() / slots;
  const absl::Span<const std::byte> value = absl::MakeConstSpan(step.observations[key]).subspan(slot * size, size);
  Key& seen = keys_[key];
  if (seen.first.empty()) seen.first.assign(value.begin(), value.end());
  seen.varies = seen.varies || value != seen.first;
  if (steps_ >= kComparedSteps) return;
  fingerprint = absl::HashOf(fingerprint, std::string_view(reinterpret_cast<const char*>(value.data()), size));
}

void Survey::EndEpisode(const Timestep& step) {
  lengths_.Add(static_cast<double>(std::exchange(length_, -1)));
  bool truncated = false;
  for (int slot = 0; slot < agents_.size(); ++slot) {
    agents_[slot].returns.Add(std::exchange(agents_[slot].earned, 0));
    agents_[slot].has_ended = false;
    truncated |= step.present[slot] != 0 && step.standing[slot] == v1::STANDING_TRUNCATED;
  }
  if (truncated) ++truncated_;
  for (const Timestep::Info& info : step.infos) infos_[info.name].Add(info.value);
}

std::string Survey::Report() const {
  std::string text = absl::StrFormat("%d random steps finished %d episodes", steps_, lengths_.count);
  if (lengths_.count == 0) return text + "\n";
  absl::StrAppendFormat(&text, ": %d terminated, %d truncated\n  length: %s\n", lengths_.count - truncated_, truncated_,
                        lengths_.Describe());
  for (int agent = 0; agent < agents_.size(); ++agent) {
    absl::StrAppend(&text, "  return", agents_.size() > 1 ? " of " + AgentName(spec_, agent) : "", ": ",
                    agents_[agent].returns.Describe(), "\n");
  }
  for (const auto& [name, range] : infos_) absl::StrAppend(&text, "  info ", name, ": ", range.Describe(), "\n");
  return text;
}

std::vector<std::string> Survey::Warnings(const Survey& rerun) const {
  std::vector<std::string> warnings;
  if (lengths_.count == 0) {
    warnings.push_back(absl::StrCat("no episode ended in ", steps_, " steps. An evaluation needs them to end: ",
                                    "check with more --steps, or set env.max_episode_steps"));
  }
  if (!paid_) warnings.emplace_back("every reward was 0. If random play never earns anything, learning may not start");
  for (int key = 0; key < keys_.size(); ++key) {
    if (keys_[key].varies || keys_[key].first.empty()) continue;
    const v1::ObservationSpec& constant = key < spec_.observations_size() ? spec_.observations(key) : spec_.state();
    warnings.push_back(absl::StrCat("'", constant.tensor().name(), "' never changed"));
  }
  for (int agent = 0; agent < agents_.size(); ++agent) {
    if (agents_[agent].turns == 0) warnings.push_back(absl::StrCat("'", AgentName(spec_, agent), "' never had a turn"));
    if (agents_[agent].paid_after_end) {
      warnings.push_back(absl::StrCat("'", AgentName(spec_, agent),
                                      "' was paid after its own end. That counts in its return and in a team's ",
                                      "reward, but an independent learner does not learn from it"));
    }
  }
  if (fingerprints_ != rerun.fingerprints_) {
    warnings.emplace_back(
        "the same seed and actions gave other steps in a second process, so runs will not repeat. Draw all random "
        "numbers from the seed that reset() or the factory is given");
  }
  return warnings;
}

}  // namespace reprise::cli
