// A cue is shown at the first of `length` steps and must be repeated at the last, for 1 or else -1. The observation
// is [cue as -1 or 1 (0 once hidden), share of the chain behind, 1 at the last step]. Only action 0 is legal before
// the last step, or a player who sees its previous action could pass the cue along without any memory.
// Best return: 1. Without memory: 0.
#include "actor/envs/builtin/list.h"

namespace reprise {
namespace {

class MemoryChain final : public Environment {
 public:
  explicit MemoryChain(int length) : length_(length) {}

  void Reset(Random& random, const CopyStep& out) override {
    cue_ = random.Below(2);
    steps_ = 0;
    success_ = false;
    Observe(out);
  }

  void Step(absl::Span<const int32_t> actions, Random& random, const CopyStep& out) override {
    if (++steps_ == length_) {
      success_ = actions[0] == cue_;
      out.Pay(success_ ? 1 : -1);
      out.End(v1::STANDING_TERMINATED);
    }
    Observe(out);
  }

  void Report(const CopyStep& out) const override { out.AddInfo("success", success_ ? 1 : 0); }

 private:
  void Observe(const CopyStep& out) const {
    const bool asking = steps_ == length_ - 1;
    auto* observation = out.observation<float>();
    observation[0] = steps_ == 0 ? static_cast<float>(2 * cue_ - 1) : 0;
    observation[1] = static_cast<float>(steps_) / static_cast<float>(length_);
    observation[2] = asking ? 1 : 0;
    out.legal()[1] = asking ? 1 : 0;
  }

  const int length_;
  int cue_ = 0;
  int steps_ = 0;
  bool success_ = false;
};

}  // namespace

EnvironmentKind DescribeMemoryChain(Arguments& arguments) {
  const int length = arguments.Integer("length", 30, 1, 1'000'000);
  return {SingleAgentSpec(2, v1::DATA_TYPE_FLOAT32, {3}), [=] { return std::make_unique<MemoryChain>(length); }};
}

}  // namespace reprise
