// Targets that can be worked out on paper.
#include <cmath>
#include <numeric>
#include <vector>

#include "common/kernels/portable/row_kernel.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace reprise::kernels {
namespace {

using ::testing::Each;

struct Row {
  uint8_t standing = kRunning;
  float reward = 0;
  std::vector<float> online = {0, 0, 0};
  std::vector<float> target = {0, 0, 0};
  std::vector<uint8_t> legal = {1, 1, 1};
  uint8_t present = 1;
};

struct Outcome {
  // Each row takes action 0, so where its online Q is 0 its error is its target.
  std::vector<float> errors;
  std::vector<float> advantage_gradient;
  ItemLoss loss;
};

Outcome Loss(const std::vector<Row>& rows, float discount, int return_steps, bool double_q = true) {
  const int steps = static_cast<int>(rows.size());
  std::vector<uint8_t> standing, present, legal;
  std::vector<float> reward, online, target, online_value, target_value;
  for (const Row& row : rows) {
    standing.push_back(row.standing);
    present.push_back(row.present);
    reward.push_back(row.reward);
    legal.insert(legal.end(), row.legal.begin(), row.legal.end());
    online.insert(online.end(), row.online.begin(), row.online.end());
    target.insert(target.end(), row.target.begin(), row.target.end());
    // With the mean as the value, Q is the advantage.
    online_value.push_back(std::reduce(row.online.begin(), row.online.end()) / 3);
    target_value.push_back(std::reduce(row.target.begin(), row.target.end()) / 3);
  }
  const std::vector<int32_t> actions(steps);
  const float one = 1;
  Outcome outcome{.errors = std::vector<float>(steps, NAN),
                  .advantage_gradient = std::vector<float>(legal.size(), NAN)};
  CpuBackend().Run({TdLoss{.tape = {.items = 1,
                                    .window = steps,
                                    .steps = steps,
                                    .legal = legal.data(),
                                    .present = present.data(),
                                    .standing = standing.data(),
                                    .action = actions.data(),
                                    .reward = reward.data()},
                           .actions = 3,
                           .online = {online_value.data(), online.data()},
                           .target = {target_value.data(), target.data()},
                           .weights = &one,
                           .reward_scale = &one,
                           .discount = discount,
                           .return_steps = return_steps,
                           .double_q = double_q,
                           .rescale = false,
                           .priority_max_share = 0.9F,
                           .value_gradient = {.data = outcome.errors.data()},
                           .advantage_gradient = {.data = outcome.advantage_gradient.data()},
                           .losses = &outcome.loss}});
  for (float& error : outcome.errors) error *= static_cast<float>(1 - steps);
  return outcome;
}

TEST(TdLoss, BootstrapsFromTheFinalObservationOnlyWhenTruncated) {
  for (const auto [end, expected] : {std::pair(kTruncated, 10.0F), std::pair(kTerminated, 1.0F)}) {
    for (const int steps : {1, 3}) {
      const std::vector<Row> rows = {
          {.reward = 1}, {.standing = end, .target = {10, 10, 10}}, {.target = {100, 100, 100}}, {}};
      EXPECT_FLOAT_EQ(Loss(rows, 0.9F, steps).errors[0], expected);
    }
  }
}

TEST(TdLoss, ReturnsShrinkAtAnEpisodesEnd) {
  for (const auto [end, expected] : {std::pair(kTruncated, 4.0F), std::pair(kTerminated, 2.0F)}) {
    const std::vector<Row> rows = {
        {.reward = 1}, {.reward = 2}, {.standing = end, .target = {8, 8, 8}}, {.reward = 50}, {}};
    EXPECT_FLOAT_EQ(Loss(rows, 0.5, 3).errors[0], expected);
  }
}

TEST(TdLoss, ReturnsShrinkAtTheWindowsEnd) {
  EXPECT_FLOAT_EQ(Loss({{.reward = 1}, {.reward = 50, .target = {8, 8, 8}}}, 0.5, 3).errors[0], 5);
}

TEST(TdLoss, TargetsUseOnlyLegalActions) {
  const std::vector<Row> rows = {{.reward = 1}, {.online = {5, 9, 2}, .target = {4, 100, 7}, .legal = {1, 0, 1}}};
  EXPECT_NEAR(Loss(rows, 0.5, 1, /*double_q=*/true).errors[0], 3, 1e-5);
  EXPECT_NEAR(Loss(rows, 0.5, 1, /*double_q=*/false).errors[0], 4.5, 1e-5);
  EXPECT_NEAR(Loss({{}, {.online = {9, -5, -2}, .target = {100, 4, 6}, .legal = {0, 1, 1}}}, 0.5, 1).errors[0], 3,
              1e-5);
}

TEST(TdLoss, AnEmptyMaskNeverBecomesAValue) {
  Row last{.standing = kTerminated, .online = {5, 9, 2}, .target = {4, 10, 7}, .legal = {0, 0, 0}};
  const Outcome terminated = Loss({{.reward = 1}, last}, 0.5, 1);
  EXPECT_FLOAT_EQ(terminated.errors[0], 1);
  EXPECT_THAT(terminated.advantage_gradient, Each(testing::Truly([](float x) { return std::isfinite(x); })));
  last.standing = kTruncated;
  EXPECT_FLOAT_EQ(Loss({{.reward = 1}, last}, 0.5, 1).errors[0], 6);
}

TEST(TdLoss, RowsOutsideTheLossTouchNoStatistic) {
  const Outcome outcome = Loss({{.reward = 70, .online = {30, 0, 0}, .present = 0},
                                {.reward = 1},
                                {.reward = -3},
                                {.standing = kTerminated, .reward = 80, .online = {40, 0, 0}},
                                {.reward = 90, .online = {50, 0, 0}}},
                               0, 1);
  EXPECT_THAT(outcome.errors, testing::Pointwise(testing::FloatEq(), {0, 1, -3, 0, 0}));
  EXPECT_FLOAT_EQ(outcome.loss.squared_error / outcome.loss.rows, 5);
  EXPECT_FLOAT_EQ(outcome.loss.priority, 2.9F);
  EXPECT_FLOAT_EQ(outcome.loss.q, 0);
}

TEST(Rescale, IsInvertedAtEveryScale) {
  EXPECT_FLOAT_EQ(Rescale(-3), -1.003F);
  for (int exponent = -30; exponent < 12; ++exponent) {
    const float x = -1.7F * std::pow(10.0F, static_cast<float>(exponent));
    EXPECT_NEAR(Unrescale(Rescale(x)) / x, 1, 1e-5) << x;
  }
}

}  // namespace
}  // namespace reprise::kernels
