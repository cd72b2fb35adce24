#include "actor/envs/frame_skip.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "actor/envs/action_rules.h"
#include "common/spec/agents.h"

namespace reprise {
namespace {

class FrameSkip final : public Environment {
 public:
  FrameSkip(std::unique_ptr<Environment> inner, std::shared_ptr<const std::vector<ActionRules>> rules, int frames)
      : inner_(std::move(inner)), rules_(std::move(rules)), frames_(frames) {}

  void Start(int index, uint64_t seed, bool evaluation, const CopyStep& out) override {
    inner_->Start(index, seed, evaluation, out);
  }
  void Reset(Random& random, const CopyStep& out) override { inner_->Reset(random, out); }
  void Report(const CopyStep& out) const override { inner_->Report(out); }
  std::optional<v1::Rendering> Render(const CopyStep& step) const override { return inner_->Render(step); }

  void Step(absl::Span<const int32_t> actions, Random& random, const CopyStep& out) override {
    acting_.assign(out.present().begin(), out.present().end());
    inner_->Step(actions, random, out);
    for (int frame = 1; frame < frames_ && CanRepeat(actions, out); ++frame) {
      earned_.assign(out.rewards().begin(), out.rewards().end());
      std::ranges::fill(out.rewards(), 0.0F);
      inner_->Step(actions, random, out);
      std::ranges::transform(earned_, out.rewards(), out.rewards().begin(), std::plus<>());
    }
  }

 private:
  bool CanRepeat(absl::Span<const int32_t> actions, const CopyStep& out) const {
    if (out.failed() || !std::ranges::equal(acting_, out.present())) return false;
    const size_t agents = acting_.size();
    for (size_t agent = 0; agent < agents; ++agent) {
      if (acting_[agent] == 0) continue;
      if (out.standings()[agent] != v1::STANDING_RUNNING) return false;
      const uint8_t* legal = &out.legal()[agent * out.legal().size() / agents];
      if ((*rules_)[agent].FindIllegalWord(&actions[agent * actions.size() / agents], legal) >= 0) return false;
    }
    return true;
  }

  const std::unique_ptr<Environment> inner_;
  const std::shared_ptr<const std::vector<ActionRules>> rules_;
  const int frames_;
  std::vector<uint8_t> acting_;
  std::vector<float> earned_;
};

}  // namespace

absl::StatusOr<EnvironmentKind> WithFrameSkip(EnvironmentKind kind, int frames) {
  if (frames <= 1) return kind;
  if (kind.spec.turn_based()) return absl::InvalidArgumentError("env.frame_skip does not apply to a turn-based game");
  auto rules = std::make_shared<std::vector<ActionRules>>();
  for (int agent = 0; agent < kind.spec.agent_count(); ++agent) rules->emplace_back(ActionsOf(kind.spec, agent));
  kind.make = [make = kind.make, rules, frames] { return std::make_unique<FrameSkip>(make(), rules, frames); };
  return kind;
}

}  // namespace reprise
