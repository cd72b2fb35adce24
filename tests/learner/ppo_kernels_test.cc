// Advantages and policy losses that can be worked out on paper, and the shuffle.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>
#include <set>
#include <vector>

#include "common/kernels/portable/row_kernel.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace reprise::kernels {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::FloatNear;

constexpr float kOne = 1;

struct Rollout {
  // With γ = 0.9 and λ = 0.5, and a lag of at most 2.
  Rollout(const std::vector<uint8_t>& standing, const std::vector<float>& rewards, const std::vector<float>& values,
          std::vector<uint32_t> versions = {}, int64_t updates = 0)
      : advantages(standing.size() - 1), returns(advantages), in_loss(advantages.size()) {
    const int steps = static_cast<int>(standing.size());
    const std::vector<uint8_t> present(steps, 1);
    versions.resize(steps);
    const TapeView tape{.items = 1,
                        .window = steps,
                        .steps = steps,
                        .present = present.data(),
                        .standing = standing.data(),
                        .reward = rewards.data()};
    const ReturnScale scale{};
    const StepState state{.updates = updates};
    RolloutFigures figures{};
    CpuBackend().Run({EstimateAdvantages{.units = {.tape = tape, .reward_scale = &kOne},
                                         .scales = &scale,
                                         .outputs = values.data(),
                                         .versions = versions.data(),
                                         .state = &state,
                                         .max_lag = 2,
                                         .discount = 0.9F,
                                         .lambda = 0.5F,
                                         .advantages = advantages.data(),
                                         .returns = returns.data(),
                                         .in_loss = in_loss.data(),
                                         .figures = &figures}});
  }

  std::vector<float> advantages, returns;
  std::vector<uint8_t> in_loss;
};

auto Near(float value) { return FloatNear(value, 1e-5); }

TEST(Advantages, BootstrapFromTheFinalObservationOnlyWhenTruncated) {
  const auto ending = [](Standing end) {
    return Rollout({kRunning, kRunning, end, kRunning, kRunning}, {1, 1, 0, 50, 0}, {2, 3, 10, 100, 100});
  };
  EXPECT_THAT(ending(kTruncated).advantages, ElementsAre(Near(4.85), Near(7), 0, Near(40)));
  EXPECT_THAT(ending(kTruncated).returns, ElementsAre(Near(6.85), Near(10), 0, Near(140)));
  EXPECT_THAT(ending(kTerminated).advantages, ElementsAre(Near(0.8), Near(-2), 0, Near(40)));
  EXPECT_THAT(ending(kTerminated).in_loss, ElementsAre(1, 1, 0, 1));
}

TEST(Advantages, BootstrapAtTheRolloutsEnd) {
  EXPECT_THAT(Rollout({kRunning, kRunning, kRunning}, {1, 1, 50}, {2, 3, 10}).advantages,
              ElementsAre(Near(4.85), Near(7)));
}

TEST(Advantages, LeaveOutOldRowsAlsoWhereVersionsWrapAround) {
  const std::vector<float> zeros(5);
  const Rollout rollout(std::vector<uint8_t>(5, kRunning), zeros, zeros, {0xfffffffe, 0xffffffff, 0, 1}, 0x100000001);
  EXPECT_THAT(rollout.in_loss, ElementsAre(0, 1, 1, 1));
}

// One row that plays action 0.
struct Choice {
  Choice(const std::vector<float>& logits, const std::vector<uint8_t>& legal, float played_probability, float advantage)
      : gradient(logits.size(), NAN) {
    const int count = static_cast<int>(logits.size());
    const uint8_t yes = 1;
    const uint8_t standing = kRunning;
    const int32_t action = 0;
    const float played = std::log(played_probability);
    const TapeView tape{.items = 1,
                        .window = 1,
                        .steps = 1,
                        .mask_width = count,
                        .legal = legal.data(),
                        .present = &yes,
                        .standing = &standing,
                        .action = &action};
    CpuBackend().Run({PolicyLoss{.tape = tape,
                                 .space = {.choices = &count, .words = 1, .outputs = count},
                                 .units = {.tape = tape},
                                 .in_loss = &yes,
                                 .advantages = &advantage,
                                 .played_log_probabilities = &played,
                                 .scores = logits.data(),
                                 .clip = 0.2F,
                                 .entropy_weight = 0.01F,
                                 .row_weight = 1,
                                 .gradient = {.data = gradient.data()},
                                 .figures = &figures}});
  }

  std::vector<float> gradient;
  PolicyFigures figures{};
};

TEST(PolicyLoss, AnIllegalActionHasNoProbabilityWhateverItsLogit) {
  for (const int count : {3, 10'000}) {
    for (const float filler : {1e9F, 1e30F, -1e30F}) {
      std::vector<float> logits = {0, 0};
      std::vector<uint8_t> legal = {1, 1};
      logits.resize(count, filler);
      legal.resize(count, 0);
      const Softmax softmax(logits.data(), legal.data(), count);
      EXPECT_THAT((std::array{softmax.Probability(0), softmax.Probability(1), softmax.Probability(2)}),
                  ElementsAre(0.5, 0.5, 0));
      const Choice choice(logits, legal, 0.5, 1);
      EXPECT_NEAR(choice.figures.entropy, std::numbers::ln2, 1e-6);
      EXPECT_NEAR(choice.figures.divergence, 0, 1e-6);
      EXPECT_THAT(choice.gradient[0], Near(-0.5));
      EXPECT_THAT(choice.gradient[1], Near(0.5));
      EXPECT_THAT(std::vector(choice.gradient.begin() + 2, choice.gradient.end()), Each(0));
    }
  }
}

TEST(PolicyLoss, TheClipStopsOnlyMovesThatGoFurtherAway) {
  const auto slope = [](float ratio, float advantage) {
    return Choice({0, 0}, {1, 1}, 0.5F / ratio, advantage).gradient[0];
  };
  EXPECT_THAT(slope(1.1, 1), Near(-0.55));
  EXPECT_THAT(slope(1.3, 1), Near(0));
  EXPECT_THAT(slope(1.3, -1), Near(0.65));
  EXPECT_THAT(slope(0.7, -1), Near(0));
  EXPECT_THAT(slope(0.7, 1), Near(-0.35));
  EXPECT_TRUE(std::isfinite(slope(1e38, -1)));
}

TEST(Gaussian, ADeviationBeyondItsLimitsCanComeBack) {
  EXPECT_EQ(Gaussian(0, 50).log_deviation, 1);
  EXPECT_EQ(Gaussian(0, 50).SpreadGradient(2), 2);
  EXPECT_EQ(Gaussian(0, 50).SpreadGradient(-2), 0);
  EXPECT_EQ(Gaussian(0, -50).log_deviation, -5);
  EXPECT_EQ(Gaussian(0, -50).SpreadGradient(-2), -2);
  EXPECT_EQ(Gaussian(0, -50).SpreadGradient(2), 0);
}

TEST(ExpOfNegative, IsWithinTwoUnitsInTheLastPlace) {
  for (uint32_t bits = 0; std::bit_cast<float>(bits) <= 87; bits += 499) {
    const float x = -std::bit_cast<float>(bits);
    const double exact = std::exp(double{x});
    ASSERT_LE(std::abs(ExpOfNegative(x) - exact), std::ldexp(2.0, std::ilogb(exact) - 23)) << x;
  }
  EXPECT_EQ(ExpOfNegative(0), 1);
  for (const float x : {-87.1F, -1e30F, -INFINITY}) EXPECT_EQ(ExpOfNegative(x), 0);
  EXPECT_TRUE(std::isnan(ExpOfNegative(NAN)));
}

std::vector<int> Order(int items, int parts, uint64_t seed, int epoch, int64_t updates) {
  const SequenceOrder order{items, items * parts, seed, epoch};
  std::vector<int> sequences;
  for (int place = 0; place < order.sequences; ++place) {
    const auto [item, part] = order.At(place, updates);
    sequences.push_back(item * parts + part);
  }
  return sequences;
}

TEST(Shuffle, VisitsEachSequenceOnce) {
  for (const int items : {1, 2, 3, 15, 16, 17, 64, 65, 1000, 4097}) {
    for (const int parts : {1, 3}) {
      std::vector<int> order = Order(items, parts, items, 0, 0);
      std::vector<int> all(order.size());
      std::iota(all.begin(), all.end(), 0);
      std::ranges::sort(order);
      EXPECT_TRUE(order == all) << items << " x " << parts;
    }
  }
}

TEST(Shuffle, DiffersBySeedEpochAndUpdate) {
  std::set<std::vector<int>> orders;
  for (int i = 0; i < 64; ++i) orders.insert(Order(16, 2, i % 4, i / 4 % 4, i / 16));
  EXPECT_EQ(orders.size(), 64);
}

TEST(Shuffle, PutsEachSequenceAtEachPlaceAboutAsOften) {
  constexpr int kDraws = 1000;
  for (const int count : {2, 5, 20}) {
    std::vector<int> seen(int64_t{count} * count);
    for (int update = 0; update < kDraws * count; ++update) {
      const std::vector<int> order = Order(count, 1, 0, 0, update);
      for (int place = 0; place < count; ++place) ++seen[place * count + order[place]];
    }
    for (const int times : seen) EXPECT_NEAR(times, kDraws, 5 * std::sqrt(kDraws)) << count;
  }
}

}  // namespace
}  // namespace reprise::kernels
