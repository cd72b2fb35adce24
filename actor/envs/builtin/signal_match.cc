// A task that costs almost nothing to step. Of `observations` noisy inputs, one stands out at each step. Playing the
// index of the one that stood out a step ago, modulo `actions`, pays 1. An episode has 101 steps, and the first has
// nothing to match. Best return: 100. Chance, at the default sizes: 25.
#include <algorithm>

#include "actor/envs/builtin/list.h"
#include "common/spec/spec.h"

namespace reprise {
namespace {

constexpr int kSteps = 101;

class SignalMatch final : public Environment {
 public:
  SignalMatch(int inputs, int actions) : inputs_(inputs), actions_(actions) {}

  void Reset(Random& random, const CopyStep& out) override {
    steps_ = 0;
    Observe(random, out);
  }

  void Step(absl::Span<const int32_t> actions, Random& random, const CopyStep& out) override {
    if (steps_ > 0 && actions[0] == previous_signal_ % actions_) out.Pay(1);
    if (++steps_ == kSteps) out.End(v1::STANDING_TERMINATED);
    previous_signal_ = signal_;
    Observe(random, out);
  }

 private:
  void Observe(Random& random, const CopyStep& out) {
    auto* observation = out.observation<float>();
    std::generate_n(observation, inputs_, [&] { return 0.25F * random.Uniform(); });
    signal_ = random.Below(inputs_);
    observation[signal_] = 1;
  }

  const int inputs_;
  const int actions_;
  int signal_ = 0;
  int previous_signal_ = 0;
  int steps_ = 0;
};

}  // namespace

EnvironmentKind DescribeSignalMatch(Arguments& arguments) {
  const int inputs = arguments.Integer("observations", 16, 1, 1 << 20);
  const int actions = arguments.Integer("actions", 4, 1, kMaxActions);
  return {SingleAgentSpec(actions, v1::DATA_TYPE_FLOAT32, {inputs}),
          [=] { return std::make_unique<SignalMatch>(inputs, actions); }};
}

}  // namespace reprise
