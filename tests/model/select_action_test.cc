#include "common/model/select_action.h"

#include <cmath>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace reprise {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;

std::vector<double> Shares(const std::vector<float>& scores, const std::vector<uint8_t>& legal, double epsilon) {
  constexpr int kDraws = 40'000;
  std::mt19937_64 random(1);
  std::vector<double> shares(scores.size());
  for (int i = 0; i < kDraws; ++i) shares[SelectAction(scores, legal.data(), epsilon, random).value()] += 1.0 / kDraws;
  return shares;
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

TEST(SelectAction, RefusesNanAndAnEmptyMask) {
  std::mt19937_64 random(1);
  const uint8_t legal[] = {1, 1, 0, 0};
  EXPECT_EQ(SelectAction({0, NAN}, legal, 1, random), std::nullopt);
  EXPECT_EQ(SelectAction({0, 1}, legal + 2, 1, random), std::nullopt);
}

TEST(LadderEpsilon, RunsFromTheBaseToItsEighthPower) {
  EXPECT_DOUBLE_EQ(LadderEpsilon(0.4, 7, 0, 8), 0.4);
  EXPECT_DOUBLE_EQ(LadderEpsilon(0.4, 7, 1, 8), 0.16);
  EXPECT_DOUBLE_EQ(LadderEpsilon(0.4, 7, 7, 8), std::pow(0.4, 8));
  EXPECT_DOUBLE_EQ(LadderEpsilon(0.4, 2, 0, 1), 0.16);
}

}  // namespace
}  // namespace reprise
