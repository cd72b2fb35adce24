#include "common/model/select_action.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <map>
#include <numbers>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace reprise {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;

constexpr int kDraws = 40'000;

ActionSelector Choices(const std::vector<int32_t>& counts) {
  v1::ActionSpec spec;
  spec.mutable_choices()->Add(counts.begin(), counts.end());
  return ActionSelector(spec);
}

ActionSelector Quantity(float low, float high) {
  v1::ActionSpec spec;
  spec.add_lows(low);
  spec.add_highs(high);
  return ActionSelector(spec);
}

std::vector<double> Shares(const std::vector<float>& scores, const std::vector<uint8_t>& legal, double epsilon) {
  const ActionSelector selector = Choices({static_cast<int32_t>(scores.size())});
  std::mt19937_64 random(1);
  std::vector<double> shares(scores.size());
  for (int i = 0; i < kDraws; ++i) {
    int32_t action = -1;
    EXPECT_TRUE(selector.Best(scores.data(), legal.data(), epsilon, random, &action));
    shares.at(action) += 1.0 / kDraws;
  }
  return shares;
}

using Distribution = std::map<std::vector<int32_t>, double>;

// Only the actions in `expected` are drawn, that often, and with the logarithm of that.
void ExpectDraws(const std::vector<int32_t>& counts, const std::vector<float>& logits,
                 const std::vector<uint8_t>& legal, const Distribution& expected, int draws = kDraws) {
  const ActionSelector selector = Choices(counts);
  std::mt19937_64 random(1);
  Distribution shares;
  std::vector<int32_t> action(counts.size());
  for (int i = 0; i < draws; ++i) {
    const float log_probability = selector.Sample(logits.data(), legal.data(), random, action.data()).value();
    ASSERT_TRUE(expected.contains(action)) << action[0];
    ASSERT_NEAR(log_probability, std::log(expected.at(action)), 1e-5);
    shares[action] += 1.0 / draws;
  }
  for (const auto& [words, share] : expected) EXPECT_NEAR(shares[words], share, 2 / std::sqrt(draws));
}

float Converted(const ActionSelector& selector, float word) {
  const auto in = std::bit_cast<int32_t>(word);
  int32_t out = 0;
  selector.Convert(&in, &out);
  return std::bit_cast<float>(out);
}

auto Near(double share) { return DoubleNear(share, 0.01); }

TEST(SelectAction, ExploresEvenlyAmongLegalActions) {
  EXPECT_THAT(Shares({9, 1, 9, 0, 9}, {0, 1, 0, 1, 0}, 1), ElementsAre(0, Near(0.5), 0, Near(0.5), 0));
  EXPECT_THAT(Shares({9, 1, 9, 0, 9}, {0, 1, 0, 1, 0}, 0.2), ElementsAre(0, Near(0.9), 0, Near(0.1), 0));
}

TEST(SelectAction, NoScoreMakesAnIllegalActionWin) {
  EXPECT_THAT(Shares({1e30, -1e30, -INFINITY, INFINITY}, {0, 1, 1, 0}, 0), ElementsAre(0, Near(1), 0, 0));
  EXPECT_THAT(Shares({INFINITY, -INFINITY}, {0, 1}, 0), ElementsAre(0, Near(1)));
}

TEST(SelectAction, RefusesNan) {
  std::mt19937_64 random(1);
  const uint8_t legal[] = {1, 1, 1, 1};
  const float scores[] = {0, 0, 0, NAN};
  int32_t words[2];
  for (const double epsilon : {0.0, 1.0}) EXPECT_FALSE(Choices({2, 2}).Best(scores, legal, epsilon, random, words));
  EXPECT_EQ(Choices({2, 2}).Sample(scores, legal, random, words), std::nullopt);
  EXPECT_FALSE(Quantity(-1, 1).Best(scores + 3, legal, 0, random, words));
  EXPECT_EQ(Quantity(-1, 1).Sample(scores + 2, legal, random, words), std::nullopt);
}

TEST(SelectAction, DrawsFromTheSoftmaxOfLegalLogits) {
  ExpectDraws({3}, {0, 0, 1e9}, {1, 1, 0}, {{{0}, 0.5}, {{1}, 0.5}});
  ExpectDraws({4}, {1e30, -1e30, -1e30, 1e30}, {0, 1, 1, 0}, {{{1}, 0.5}, {{2}, 0.5}});
  ExpectDraws({4}, {500, 9, 500 + std::log(2.0F), -1e30}, {1, 0, 0, 1}, {{{0}, 1}});
  ExpectDraws({4}, {0, std::log(2.0F), 9, std::log(5.0F)}, {1, 1, 0, 1}, {{{0}, 0.125}, {{1}, 0.25}, {{3}, 0.625}});
}

TEST(SelectAction, KeepsToTheMaskAmongTenThousandActions) {
  constexpr int kActions = 10'000;
  std::vector<float> logits(kActions, 1e9);
  std::vector<uint8_t> legal(kActions);
  for (const int action : {17, 9'000}) {
    logits[action] = 0;
    legal[action] = 1;
  }
  ExpectDraws({kActions}, logits, legal, {{{17}, 0.5}, {{9'000}, 0.5}}, 1000);

  // With all of them legal, the mean of even draws is 4999.5 and its deviation 91.
  std::ranges::fill(logits, 3);
  std::ranges::fill(legal, 1);
  std::mt19937_64 random(1);
  double sampled = 0, explored = 0;
  for (int i = 0; i < 1000; ++i) {
    int32_t action = 0;
    ASSERT_NEAR(*Choices({kActions}).Sample(logits.data(), legal.data(), random, &action), -std::log(kActions), 1e-4);
    sampled += action / 1000.0;
    Choices({kActions}).Any(legal.data(), random, &action);
    explored += action / 1000.0;
  }
  EXPECT_NEAR(sampled, 4999.5, 350);
  EXPECT_NEAR(explored, 4999.5, 350);
}

TEST(SelectAction, EachChoiceHasItsOwnPartOfTheScoresAndTheMask) {
  const std::vector<float> scores = {0, std::log(3.0F), 2, 9, 2};
  const std::vector<uint8_t> legal = {1, 1, 1, 0, 1};
  ExpectDraws({2, 3}, scores, legal, {{{0, 0}, 0.125}, {{0, 2}, 0.125}, {{1, 0}, 0.375}, {{1, 2}, 0.375}});

  const ActionSelector selector = Choices({2, 3});
  std::mt19937_64 random(1);
  std::vector<int32_t> action(2), converted(2);
  ASSERT_TRUE(selector.Best(std::vector<float>{0, 1, 2, 9, 3}.data(), legal.data(), 0, random, action.data()));
  selector.Convert(action.data(), converted.data());
  EXPECT_THAT(converted, ElementsAre(1, 2));
  Distribution explored;
  for (int i = 0; i < kDraws; ++i) {
    selector.Best(scores.data(), legal.data(), 1, random, action.data());
    explored[action] += 1.0 / kDraws;
  }
  EXPECT_EQ(explored.size(), 4);
  for (const int first : {0, 1}) {
    for (const int second : {0, 2}) EXPECT_NEAR((explored[{first, second}]), 0.25, 0.01);
  }
}

// The density that it reports is that of a normal distribution with the mean and the deviation of its draws.
TEST(SelectAction, QuantitiesHaveTheDensityThatTheyAreDrawnWith) {
  const ActionSelector selector = Quantity(0, 10);
  const float scores[] = {0.7, 0.3};
  std::mt19937_64 random(1);
  std::vector<std::pair<float, float>> draws;
  double mean = 0, variance = 0;
  int32_t word = 0;
  for (int i = 0; i < kDraws; ++i) {
    const float log_density = selector.Sample(scores, nullptr, random, &word).value();
    const float value = draws.emplace_back(std::bit_cast<float>(word), log_density).first;
    mean += value / kDraws;
    variance += std::pow(value - 0.7, 2) / kDraws;
  }
  EXPECT_NEAR(mean, 0.7, 0.02);
  for (const auto& [value, log_density] : draws) {
    const double square = std::pow(value - 0.7, 2) / variance;
    ASSERT_NEAR(log_density, -(square + std::log(2 * std::numbers::pi * variance)) / 2, 0.015 * (1 + square));
  }
  ASSERT_TRUE(selector.Best(scores, nullptr, 0, random, &word));
  EXPECT_EQ(std::bit_cast<float>(word), scores[0]);
}

TEST(SelectAction, QuantitiesStayWithinAnyBounds) {
  constexpr float kMax = std::numeric_limits<float>::max();
  const std::vector<float> values = {-INFINITY, -kMax, -1e10, -3, -1, -0.1, 0, 1e-30, 0.3, 1, 7, 1e10, kMax, INFINITY};
  for (const float low : values) {
    for (const float high : values) {
      if (low > high || low == INFINITY || high == -INFINITY) continue;
      float before = low;
      for (const float word : values) {
        const float value = Converted(Quantity(low, high), word);
        ASSERT_TRUE(std::isfinite(value) && value >= before && value <= high)
            << word << " in [" << low << ", " << high << "] is " << value;
        before = value;
      }
    }
  }
}

TEST(SelectAction, OnlyRealBoundsScaleQuantities) {
  EXPECT_EQ(Converted(Quantity(2, 10), -1), 2);
  EXPECT_EQ(Converted(Quantity(2, 10), 0.5), 8);
  EXPECT_EQ(Converted(Quantity(2, 10), 1), 10);
  EXPECT_EQ(Converted(Quantity(-INFINITY, INFINITY), 2.5), 2.5);
  EXPECT_EQ(Converted(Quantity(-1e10, 1e10), 2.5), 2.5);
  EXPECT_EQ(Converted(Quantity(5, INFINITY), 2.5), 7.5);
  EXPECT_EQ(Converted(Quantity(-INFINITY, -5), -2.5), -7.5);
}

TEST(ScheduledEpsilon, WaitsFallsAndStays) {
  v1::ActorConfig config;
  config.set_epsilon(0.3);
  config.set_epsilon_start(0.8);
  config.set_epsilon_end(0.05);
  config.set_epsilon_delay_steps(10);
  config.set_epsilon_steps(100);
  const auto course = [&](v1::EpsilonSchedule schedule) {
    config.set_epsilon_schedule(schedule);
    std::vector<float> epsilons;
    for (const int64_t step : {0, 10, 60, 110, 1 << 30}) epsilons.push_back(ScheduledEpsilon(config, step));
    return epsilons;
  };
  EXPECT_EQ(course(v1::EPSILON_SCHEDULE_CONSTANT), std::vector<float>(5, 0.3));
  EXPECT_EQ(course(v1::EPSILON_SCHEDULE_LINEAR), (std::vector<float>{0.8, 0.8, 0.425, 0.05, 0.05}));
  EXPECT_EQ(course(v1::EPSILON_SCHEDULE_EXPONENTIAL), (std::vector<float>{0.8, 0.8, 0.2, 0.05, 0.05}));
  config.set_epsilon_steps(0);
  EXPECT_EQ(course(v1::EPSILON_SCHEDULE_LINEAR), (std::vector<float>{0.8, 0.8, 0.05, 0.05, 0.05}));
}

TEST(LadderEpsilon, RunsFromTheBaseToItsEighthPower) {
  EXPECT_DOUBLE_EQ(LadderEpsilon(0.4, 7, 0, 8), 0.4);
  EXPECT_DOUBLE_EQ(LadderEpsilon(0.4, 7, 1, 8), 0.16);
  EXPECT_DOUBLE_EQ(LadderEpsilon(0.4, 7, 7, 8), std::pow(0.4, 8));
  EXPECT_DOUBLE_EQ(LadderEpsilon(0.4, 2, 0, 1), 0.16);
}

}  // namespace
}  // namespace reprise
