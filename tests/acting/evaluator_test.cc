#include "actor/acting/evaluator.h"

#include <algorithm>
#include <array>
#include <set>
#include <vector>

#include "actor/acting/evaluation.h"
#include "actor/acting/matchmaker.h"
#include "common/config/config.h"
#include "gtest/gtest.h"
#include "tests/acting/rig.h"
#include "tests/scratch.h"

namespace reprise {
namespace {

v1::Evaluation Score(const std::vector<std::string>& settings, uint64_t seed = 0) {
  const v1::RunConfig config = LoadConfig({}, std::nullopt, settings).value();
  Evaluator evaluator = Evaluator::Open(config, seed).value();
  const std::vector<float> weights = ModelPlan::Create(config, evaluator.spec())->layout.InitialValues(0);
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

using Record = std::array<int64_t, 3>;

Record WinsDrawsLosses(const v1::AgentScore& score) { return {score.wins(), score.draws(), score.losses()}; }

class OpponentTest : public ScratchTest {
 protected:
  // Tic-tac-toe, where each side takes the free cell that it scores highest.
  v1::Evaluation Play(const std::vector<float>& own, const std::vector<float>& opponents, int copies) {
    const v1::RunConfig config =
        Configure({"env.name=tictactoe", "eval.episodes=7", "eval.opponent=" + Path("run").string(),
                   "eval.env_copies=" + std::to_string(copies)});
    const ModelPlan plan = BuiltinStage(config)->plan();
    SaveRun(Path("run"), config, plan, FixedScores(plan, opponents));
    return Evaluator::Open(config, 0)->Score(FixedScores(plan, own), [] { return false; }).value();
  }
};

TEST_F(OpponentTest, TakesEachSeatInTurn) {
  const std::vector<float> in_order = {9, 8, 7, 6, 5, 4, 3, 2, 1};
  const std::vector<float> to_a_draw = {9, 8, 7, 5, 6, 4, 2, 3, 1};
  const std::vector<float> harmless = {0, 0, 0, 9, 0, 8, 0, 7, 0};
  for (const int copies : {1, 2, 3, 16}) {
    const v1::Evaluation first_wins = Play(in_order, in_order, copies);
    EXPECT_EQ(WinsDrawsLosses(first_wins.agents(0)), (Record{4, 0, 0}));
    EXPECT_EQ(WinsDrawsLosses(first_wins.agents(1)), (Record{0, 0, 3}));
    EXPECT_EQ(first_wins.agents(1).mean_return(), -1);
    EXPECT_DOUBLE_EQ(first_wins.mean_return(), 1.0 / 7);

    const v1::Evaluation drawn = Play(to_a_draw, to_a_draw, copies);
    EXPECT_EQ(WinsDrawsLosses(drawn.agents(0)), (Record{0, 4, 0}));
    EXPECT_EQ(WinsDrawsLosses(drawn.agents(1)), (Record{0, 3, 0}));

    EXPECT_EQ(Play(in_order, harmless, copies).mean_return(), 1);
    EXPECT_EQ(Play(harmless, in_order, copies).mean_return(), -1);
  }
}

TEST(Summarize, PartnersWinTogether) {
  std::vector<v1::Episode> episodes;
  for (const std::array<double, 3>& returns : {std::array{1.0, -2.0, 1.0}, {2.0, 2.0, 2.0}, {0.0, -1.0, 1.0}}) {
    episodes.emplace_back().mutable_agent_returns()->Add(returns.begin(), returns.end());
  }
  v1::EnvironmentSpec spec;
  spec.set_agent_count(3);
  EXPECT_EQ(WinsDrawsLosses(Summarize(episodes, spec, {0}).agents(0)), (Record{1, 1, 1}));
}

// Of random games, the first player wins 737/1260, draws 160/1260 and loses 363/1260.
TEST(Evaluator, PlaysARandomOpponentByDefault) {
  const v1::Evaluation evaluation = Score({"env.name=tictactoe", "eval.epsilon=1", "eval.episodes=5040"});
  EXPECT_EQ(evaluation.opponent(), "random");
  for (int seat = 0; seat < 2; ++seat) {
    const v1::AgentScore& score = evaluation.agents(seat);
    EXPECT_EQ(score.wins() + score.draws() + score.losses(), 2520);
    EXPECT_NEAR(score.wins(), 2 * (seat == 0 ? 737 : 363), 90);
    EXPECT_NEAR(score.draws(), 2 * 160, 60);
  }
}

TEST(Evaluator, CooperatingAgentsReturnTheirMeanOrSum) {
  const std::vector<std::string> game = {"env.name=two_step", "eval.epsilon=1"};
  const v1::Evaluation mean = Score(game);
  EXPECT_EQ(mean.opponent(), "");
  EXPECT_GT(mean.mean_return(), 0);
  EXPECT_NEAR(mean.agents(1).mean_return(), mean.mean_return(), 1e-9);
  EXPECT_NEAR(Score({game[0], game[1], "env.team_reward=sum"}).mean_return(), 2 * mean.mean_return(), 1e-9);
}

// Each version's weights score the first action with its count of updates.
struct League {
  League(std::vector<std::string> settings, uint64_t seed) {
    settings.insert(settings.end(), {"env.name=tictactoe", "actor.env_copies=1"});
    stage = BuiltinStage(Configure(settings));
    matchmaker = Matchmaker::Create(*stage, seed).value();
  }

  void Offer(int updates) const {
    EXPECT_EQ(matchmaker->Offer(FixedScores(stage->plan(), {static_cast<float>(updates)}), updates), absl::OkStatus());
  }

  std::vector<int32_t> Seat() const {
    std::vector<int32_t> seats = stage->seats;
    matchmaker->Seat(absl::MakeSpan(seats));
    return seats;
  }

  int VersionOf(int32_t performer) const {
    const auto group = stage->performers[performer].policy->AddGroup(1).value();
    const std::vector<std::vector<std::byte>> boards = {std::vector<std::byte>(2 * 9 * sizeof(int32_t))};
    const uint8_t first[] = {1, 1};
    const int32_t previous[] = {kNoAction, kNoAction};
    EXPECT_EQ(group->Observe(boards, first, previous), absl::OkStatus());
    return static_cast<int>(group->Step(0, {0, 1}, /*with_values=*/false)->actions[0]);
  }

  std::unique_ptr<Stage> stage;
  std::unique_ptr<Matchmaker> matchmaker;
};

TEST(Matchmaker, KeepsItsSharesAndOneSeatForTheTrainedSide) {
  const League league({"agents.past_share=0.3", "agents.random_share=0.2"}, 1);
  league.Offer(0);
  constexpr int kEpisodes = 20'000;
  std::array<double, 2> past{}, random{};
  for (int episode = 0; episode < kEpisodes; ++episode) {
    const std::vector<int32_t> seats = league.Seat();
    ASSERT_GE(std::ranges::count(seats, Performer::kTrained), 1);
    for (int seat = 0; seat < 2; ++seat) {
      past[seat] += seats[seat] > Performer::kTrained ? 1.0 / kEpisodes : 0;
      random[seat] += seats[seat] == Performer::kRandom ? 1.0 / kEpisodes : 0;
    }
  }
  for (int seat = 0; seat < 2; ++seat) {
    EXPECT_NEAR(past[seat], 0.15, 0.01);
    EXPECT_NEAR(random[seat], 0.1, 0.01);
  }
}

TEST(Matchmaker, PoolIsABoundedAndEvenSampleOfEarlierVersions) {
  constexpr int kSeeds = 40;
  double early = 0;
  for (int seed = 0; seed < kSeeds; ++seed) {
    const League league(
        {"agents.past_share=1", "agents.random_share=0", "agents.pool_versions=4", "agents.pool_period_updates=10"},
        seed);
    league.Offer(0);
    std::set<int> last_pool;
    for (int episode = 0; episode < 200; ++episode) {
      const int updates = std::min(5 * episode, 195);
      const int32_t opponent = std::ranges::max(league.Seat());
      const int version = league.VersionOf(opponent);
      ASSERT_LE(version, updates);
      ASSERT_EQ(version % 10, 0);
      league.Offer(updates);
      ASSERT_EQ(league.VersionOf(opponent), version) << "its weights changed in mid-episode";
      if (episode > 50) last_pool.insert(version);
    }
    ASSERT_EQ(last_pool.size(), 4);
    early += static_cast<double>(std::ranges::count_if(last_pool, [](int version) { return version < 100; }));
  }
  EXPECT_NEAR(early / (4 * kSeeds), 0.5, 0.12);
}

}  // namespace
}  // namespace reprise
