// Targets of Q-learning that can be worked out on paper.
#include <cmath>
#include <numeric>
#include <vector>

#include "common/kernels/portable/row_kernel.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace reprise::kernels {
namespace {

using ::testing::Each;

constexpr int32_t kActions = 3;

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

// Several `agents` are a VDN team, whose rows lie side by side.
Outcome Loss(const std::vector<Row>& rows, float discount, int return_steps, bool double_q = true, int agents = 1) {
  const int steps = static_cast<int>(rows.size()) / agents;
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
  const std::vector<int32_t> actions(rows.size());
  const TapeView tape{.items = 1,
                      .window = steps,
                      .agents = agents,
                      .steps = steps,
                      .mask_width = kActions,
                      .legal = legal.data(),
                      .present = present.data(),
                      .standing = standing.data(),
                      .action = actions.data(),
                      .reward = reward.data()};
  const ActionSpace space{.choices = &kActions, .words = 1, .outputs = kActions};
  const float one = 1;
  const Units units{.tape = tape, .members = agents, .reward_scale = &one};
  std::vector<float> taken(rows.size(), NAN), best = taken, team_taken = taken, team_best = taken, gradient = taken;
  Outcome outcome{.errors = taken, .advantage_gradient = std::vector<float>(legal.size(), NAN)};
  CpuBackend().Run({ActionValues{.tape = tape,
                                 .space = space,
                                 .online = {online_value.data(), online.data()},
                                 .target = {target_value.data(), target.data()},
                                 .double_q = double_q,
                                 .taken = taken.data(),
                                 .best = best.data()}});
  CpuBackend().Run({SumMembers{{tape, tape.WholeRows(), taken.data(), true}, 1, nullptr, team_taken.data()}});
  CpuBackend().Run({SumMembers{{tape, tape.WholeRows(), best.data(), false}, 1, nullptr, team_best.data()}});
  CpuBackend().Run({TdLoss{.units = units,
                           .loss_steps = steps - 1,
                           .taken = team_taken.data(),
                           .best = team_best.data(),
                           .weights = &one,
                           .discount = discount,
                           .return_steps = return_steps,
                           .rescale = false,
                           .huber_delta = INFINITY,
                           .priority_max_share = 0.9F,
                           .gradient = gradient.data(),
                           .losses = &outcome.loss}});
  CpuBackend().Run({ActionValueGradient{.tape = tape,
                                        .space = space,
                                        .units = units,
                                        .gradient = gradient.data(),
                                        .value_gradient = {.data = outcome.errors.data()},
                                        .advantage_gradient = {.data = outcome.advantage_gradient.data()}}});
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

TEST(TeamLoss, AReturnOutlivesAnAgent) {
  const Row dead{.reward = 0, .online = {9, 9, 9}, .target = {9, 9, 9}, .present = 0};
  const std::vector<Row> rows = {{},
                                 {},
                                 {.standing = kTerminated, .target = {9, 9, 9}},
                                 {},
                                 dead,
                                 {},
                                 dead,
                                 {.reward = 1},
                                 dead,
                                 {.standing = kTerminated}};
  const Outcome outcome = Loss(rows, 0.5, 9, /*double_q=*/true, /*agents=*/2);
  EXPECT_THAT(outcome.errors,
              testing::Pointwise(testing::FloatEq(), {0.125, 0.125, 0.0, 0.25, 0.0, 0.5, 0.0, 1.0, 0.0, 0.0}));
}

TEST(TeamLoss, ADeadAgentHasNoValueAndNoGradient) {
  for (const Row& dead : {Row{.online = {5, 5, 5}, .target = {5, 5, 5}, .present = 0},
                          Row{.standing = kTerminated, .online = {5, 5, 5}, .target = {5, 5, 5}}}) {
    const Outcome outcome =
        Loss({{.online = {2, 2, 2}}, dead, {.target = {6, 6, 6}}, dead}, 0.5, 1, /*double_q=*/true, /*agents=*/2);
    EXPECT_FLOAT_EQ(outcome.loss.q, 2);
    EXPECT_THAT(outcome.errors, testing::ElementsAre(1, 0, 0, 0));
    EXPECT_THAT(std::vector(outcome.advantage_gradient.begin() + kActions, outcome.advantage_gradient.end()), Each(0));
  }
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
