// The two-step game (Rashid et al., 2018). Agent 0's first action picks branch A or B. In A every joint action pays 7.
// In B, (0, 0) pays 0, a mixed pair 1, and (1, 1) pays 8. Both agents see the stage, which is also the state, and both
// are paid in full. Best return: 8. A sum of the agents' own values settles for 7.
#include <algorithm>
#include <array>

#include "actor/envs/builtin/list.h"

namespace reprise {
namespace {

constexpr int kAgents = 2;
constexpr int kStages = 3;
constexpr int kStart = 0;
constexpr int kBranchA = 1;
constexpr std::array<float, 3> kPayInBranchB = {0, 1, 8};

class TwoStep final : public Environment {
 public:
  void Reset(Random& random, const CopyStep& out) override { Enter(kStart, out); }

  void Step(absl::Span<const int32_t> actions, Random& random, const CopyStep& out) override {
    if (stage_ == kStart) return Enter(kBranchA + actions[0], out);
    for (int agent = 0; agent < kAgents; ++agent) {
      out.Pay(stage_ == kBranchA ? 7 : kPayInBranchB[actions[0] + actions[1]], agent);
      out.End(v1::STANDING_TERMINATED, agent);
    }
  }

 private:
  void Enter(int32_t stage, const CopyStep& out) {
    stage_ = stage;
    std::fill_n(out.observation<int32_t>(), kAgents, stage);
    if (auto* state = out.state<int32_t>()) *state = stage;
  }

  int32_t stage_ = kStart;
};

}  // namespace

EnvironmentKind DescribeTwoStep(Arguments& arguments) {
  v1::EnvironmentSpec spec = SingleAgentSpec(2, v1::DATA_TYPE_INT32, {1}, kStages);
  spec.set_agent_count(kAgents);
  *spec.mutable_state() = spec.observations(0);
  spec.mutable_state()->mutable_tensor()->set_name("state");
  return {spec, std::make_unique<TwoStep>};
}

}  // namespace reprise
