#include "actor/acting/evaluator.h"

#include <vector>

#include "common/config/config.h"
#include "gtest/gtest.h"

namespace reprise {
namespace {

v1::Evaluation Score(const std::vector<std::string>& settings, uint64_t seed = 0) {
  const v1::RunConfig config = LoadConfig({}, std::nullopt, settings).value();
  Evaluator evaluator = Evaluator::Open(config, seed).value();
  const std::vector<float> weights = ModelPlan::Create(config.model(), evaluator.spec())->InitialValues(0);
  return evaluator.Score(weights, [] { return false; }).value();
}

TEST(Evaluator, PlaysExactlyItsEpisodesWithItsOwnArguments) {
  for (const int episodes : {1, 7, 100}) {
    const v1::Evaluation evaluation = Score({"env.name=memory_chain", "env.args.length=30", "eval.args.length=5",
                                             "eval.episodes=" + std::to_string(episodes)});
    EXPECT_EQ(evaluation.episodes(), episodes);
    EXPECT_EQ(evaluation.mean_steps(), Score({"env.name=memory_chain", "env.args.length=5"}).mean_steps());
    EXPECT_LT(evaluation.mean_steps(), 10);
    EXPECT_NEAR(evaluation.info().at("success"), (evaluation.mean_return() + 1) / 2, 1e-9);
  }
}

TEST(Evaluator, StopsAtTheLowerStepLimit) {
  EXPECT_EQ(Score({"env.name=signal_match", "eval.max_episode_steps=6"}).mean_steps(), 6);
  EXPECT_EQ(Score({"env.name=signal_match", "eval.max_episode_steps=6", "env.max_episode_steps=4"}).mean_steps(), 4);
}

// Random play lasts 22.2 steps on average. The first 2,000 episodes to end, of 2,000 copies, would average far less.
TEST(Evaluator, DoesNotFavourShortEpisodes) {
  EXPECT_NEAR(
      Score({"env.name=cartpole", "eval.epsilon=1", "eval.episodes=2000", "eval.env_copies=2000"}).mean_return(), 22.2,
      1);
}

TEST(Evaluator, FollowsItsSeedAndPlaysOnlyLegalMoves) {
  const std::vector<std::string> settings = {"env.name=nim", "eval.epsilon=0.5", "eval.episodes=2000"};
  EXPECT_EQ(Score(settings, 1).mean_steps(), Score(settings, 1).mean_steps());
  EXPECT_NE(Score(settings, 1).mean_steps(), Score(settings, 2).mean_steps());
}

}  // namespace
}  // namespace reprise
