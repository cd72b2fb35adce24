// Nim on three heaps of up to four stones, against a perfect opponent. Action 4 h + n - 1 takes n stones from heap h,
// and is legal if it has that many. Whoever takes the last stone wins, for 1 or else -1. Every start can be won, and
// one wrong move loses. Best return: 1.
#include <algorithm>
#include <array>

#include "actor/envs/builtin/list.h"

namespace reprise {
namespace {

constexpr int kHeaps = 3;
constexpr int kMaxStones = 4;
constexpr int kActions = kHeaps * kMaxStones;

class Nim final : public Environment {
 public:
  void Reset(Random& random, const CopyStep& out) override {
    do {
      for (int32_t& heap : heaps_) heap = 1 + random.Below(kMaxStones);
    } while (NimSum() == 0);
    won_ = false;
    Observe(out);
  }

  void Step(absl::Span<const int32_t> actions, Random& random, const CopyStep& out) override {
    heaps_[actions[0] / kMaxStones] -= 1 + actions[0] % kMaxStones;
    won_ = Empty();
    if (!won_) Reply(random);
    if (Empty()) {
      out.Pay(won_ ? 1 : -1);
      out.End(v1::STANDING_TERMINATED);
    }
    Observe(out);
  }

  void Report(const CopyStep& out) const override { out.AddInfo("success", won_ ? 1 : 0); }

 private:
  int NimSum() const { return heaps_[0] ^ heaps_[1] ^ heaps_[2]; }
  bool Empty() const { return std::ranges::max(heaps_) == 0; }

  // Leaves a nim-sum of 0 if it can, and otherwise takes at random from the largest heap.
  void Reply(Random& random) {
    const int sum = NimSum();
    for (int32_t& heap : heaps_) {
      if ((heap ^ sum) >= heap) continue;
      heap ^= sum;
      return;
    }
    int32_t& largest = *std::ranges::max_element(heaps_);
    largest = random.Below(largest);
  }

  void Observe(const CopyStep& out) const {
    std::ranges::copy(heaps_, out.observation<int32_t>());
    for (int action = 0; action < kActions; ++action) {
      out.legal()[action] = action % kMaxStones < heaps_[action / kMaxStones] ? 1 : 0;
    }
  }

  std::array<int32_t, kHeaps> heaps_{};
  bool won_ = false;
};

}  // namespace

EnvironmentKind DescribeNim(Arguments& arguments) {
  return {SingleAgentSpec(kActions, v1::DATA_TYPE_INT32, {kHeaps}, kMaxStones + 1), std::make_unique<Nim>};
}

}  // namespace reprise
