#include "replay_server/client/importance.h"

#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace reprise::replay {
namespace {

using ::testing::ElementsAre;

// Shards with priorities {1, 1} and {8}. The second gives `batches` batches for each one of the first.
std::vector<float> Weights(ImportanceWeights& importance, int batches) {
  std::vector<float> weights(3);
  for (int round = 0; round < 200; ++round) {
    importance.Weigh(0, 0.5, {0.5, 0.5}, &weights[0]);
    for (int i = 0; i < batches; ++i) importance.Weigh(1, 1, {1.0}, &weights[2]);
  }
  return weights;
}

TEST(ImportanceWeights, FollowEachShardsRecentShare) {
  ImportanceWeights importance(2, 1);
  EXPECT_THAT(Weights(importance, 4), ElementsAre(1, 1, 0.125));
  EXPECT_THAT(Weights(importance, 1), ElementsAre(1, 1, 0.5));
}

TEST(ImportanceWeights, UseTheExponentAndIgnoreAShardThatGivesNothing) {
  ImportanceWeights importance(2, 0.5);
  std::vector<float> weights(2);
  importance.Weigh(0, 1e-9, {1e-9}, weights.data());
  for (int i = 0; i < 1000; ++i) importance.Weigh(1, 0.125, {0.125, 0.5}, weights.data());
  EXPECT_THAT(weights, ElementsAre(1, 0.5));
}

}  // namespace
}  // namespace reprise::replay
