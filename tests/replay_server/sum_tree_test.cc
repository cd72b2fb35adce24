#include "replay_server/table/sum_tree.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace reprise::replay {
namespace {

using ::testing::ElementsAre;

TEST(SumTree, NeverFindsAnEmptyLeaf) {
  EXPECT_THAT(SumTree({1, 2, 0, 0}).Find({0, 0.99, 1, 3}), ElementsAre(0, 0, 1, 1));
  EXPECT_THAT(SumTree({0, 0, 0, 0, 0, 0, 0, 0, 0, 5, 0}).Find({0, 5}), ElementsAre(9, 9));
}

TEST(SumTree, DoesNotDrift) {
  std::mt19937_64 random(1);
  std::uniform_real_distribution<double> exponent(-8, 8);
  std::vector<double> masses(1000);
  SumTree tree(masses);
  for (int update = 1; update <= 1'000'000; ++update) {
    const size_t index = random() % masses.size();
    masses[index] = std::pow(10, exponent(random));
    tree.Set(index, masses[index]);
    if (update % 10 == 0) tree.Refresh();
  }
  EXPECT_EQ(tree.total(), SumTree(masses).total());
  EXPECT_EQ(tree.greatest(), std::ranges::max(masses));
  EXPECT_EQ(tree.least_positive(), std::ranges::min(masses));

  for (size_t index = 0; index < masses.size(); ++index) tree.Set(index, 0);
  tree.Refresh();
  EXPECT_EQ(tree.total(), 0);
}

TEST(SumTree, FindsWhatALinearScanFinds) {
  std::mt19937_64 random(2);
  for (const int size : {1, 7, 8, 9, 64, 65, 513}) {
    std::vector<double> masses;
    std::vector<double> targets;
    std::vector<int64_t> expected;
    for (int index = 0; index < size; ++index) {
      masses.push_back(static_cast<double>(random() % 3));
      for (int unit = 0; unit < masses.back(); ++unit) {
        targets.push_back(static_cast<double>(targets.size()));
        expected.push_back(index);
      }
    }
    EXPECT_EQ(SumTree(masses).Find(targets), expected) << size;
  }
}

}  // namespace
}  // namespace reprise::replay
