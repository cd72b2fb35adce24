#include "learner/pacing.h"

#include <algorithm>
#include <random>

#include "gtest/gtest.h"

namespace reprise {
namespace {

using Rollouts = std::map<int, int64_t>;

TEST(ShareOut, GivesWhatIsMissingToThoseWithTheLeastToDo) {
  EXPECT_EQ(ShareOut({.wanted = 64, .portion = 16}, {{0, 0}, {1, 0}}), (Rollouts{{0, 32}, {1, 32}}));
  EXPECT_EQ(ShareOut({.wanted = 64, .waiting = 16, .portion = 16}, {{0, 32}, {5, 0}}), (Rollouts{{5, 16}}));
  EXPECT_EQ(ShareOut({.wanted = 64, .waiting = 32, .portion = 16}, {{0, 32}, {1, 0}}), Rollouts());
  EXPECT_EQ(ShareOut({.wanted = 64}, {}), Rollouts());
}

TEST(ShareOut, AStarvingLearnerCountsOnNoActorThatMayHaveStalled) {
  const Pace pace{.wanted = 32, .waiting = 16, .portion = 16, .starving = true};
  EXPECT_EQ(ShareOut(pace, {{0, 32}, {1, 0}}), (Rollouts{{1, 16}}));
  EXPECT_EQ(ShareOut(pace, {{0, 32}, {1, 16}}), Rollouts());
}

TEST(ShareOut, CoversTheNeedWithLessThanAPortionToSpare) {
  std::mt19937 random(1);
  const auto below = [&](int limit) { return static_cast<int64_t>(random() % limit); };
  for (int trial = 0; trial < 2000; ++trial) {
    const Pace pace{.wanted = below(200), .waiting = below(50), .portion = 1 + below(20)};
    Rollouts outstanding;
    int64_t missing = pace.wanted - pace.waiting;
    for (int actor = static_cast<int>(below(5)); actor >= 0; --actor) missing -= outstanding[actor] = below(40);
    const Rollouts more = ShareOut(pace, outstanding);
    int64_t given = 0;
    for (const auto& [actor, items] : more) {
      ASSERT_EQ(items % pace.portion, 0);
      given += items;
      outstanding.at(actor) += items;
    }
    ASSERT_GE(given, missing);
    ASSERT_LT(given, std::max<int64_t>(missing, 0) + pace.portion);
    for (const auto& [favoured, unused] : more) {
      for (const auto& [other, items] : outstanding) ASSERT_LE(outstanding[favoured], items + pace.portion);
    }
    ASSERT_EQ(ShareOut(pace, outstanding), Rollouts());
  }
}

}  // namespace
}  // namespace reprise
