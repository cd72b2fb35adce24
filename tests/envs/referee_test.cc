#include "actor/envs/referee.h"

#include <bit>
#include <cmath>

#include "tests/envs/support.h"

namespace reprise {
namespace {

using ::testing::ElementsAre;
using ::testing::EndsWith;

// One copy, just after its first review.
struct Match {
  explicit Match(const std::string& text, int step_limit = 0) {
    EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(
        "observations { tensor { name: 'o' data_type: DATA_TYPE_UINT8 } } " + text, &spec));
    env.set_max_episode_steps(step_limit);
    referee.emplace(env, spec, 0, 1);
    EXPECT_EQ(Review(), "");
  }

  std::string Act(const std::vector<int32_t>& actions) { return std::string(referee->Act(actions).message()); }
  std::string Review() { return std::string(referee->Review().message()); }
  Timestep& step() { return referee->step(); }

  v1::EnvConfig env;
  v1::EnvironmentSpec spec;
  std::optional<Referee> referee;
};

TEST(Referee, ChecksEachChoice) {
  Match match("agent_count: 1 actions { choices: [2, 3] }");
  EXPECT_EQ(match.step().legal.size(), 5);
  EXPECT_THAT(match.Act({2, 2}), EndsWith("value 2 of choice 0 is not legal"));
  EXPECT_THAT(match.Act({1, 3}), EndsWith("value 3 of choice 1 is not legal"));
  EXPECT_EQ(match.Act({0, 0}), "");
  match.step().legal = {0, 1, 0, 0, 1};
  EXPECT_EQ(match.Review(), "");
  EXPECT_THAT(match.Act({1, 1}), EndsWith("value 1 of choice 1 is not legal"));
  EXPECT_EQ(match.Act({1, 2}), "");
  match.step().legal = {1, 1, 0, 0, 0};
  EXPECT_THAT(match.Review(),
              EndsWith("step 2, agent 0: the action mask is empty for choice 1, but the agent must act"));
}

TEST(Referee, KeepsQuantitiesFiniteAndWithinBounds) {
  Match match("agent_count: 1 actions { lows: [-1, -inf] highs: [1, inf] }");
  const auto act = [&](float a, float b) { return match.Act({std::bit_cast<int32_t>(a), std::bit_cast<int32_t>(b)}); };
  EXPECT_THAT(act(1.5, 0), EndsWith("element 0 of the action is 1.5, expected a finite number from -1 to 1"));
  EXPECT_NE(act(NAN, 0), "");
  EXPECT_NE(act(0, INFINITY), "");
  EXPECT_EQ(act(-1, 1e30), "");
  match.step().legal = {0};
  EXPECT_EQ(match.Review(), "") << "quantities have no mask";
}

TEST(Referee, KeepsTheRulesOfTurns) {
  const auto review = [](Match& match, const std::vector<uint8_t>& standings) {
    EXPECT_EQ(match.Act({0, 0}), "");
    match.step().standing = standings;
    return match.Review();
  };
  const std::string two = "agent_count: 2 action_count: 1 agents { name: 'a' } agents { name: 'b' } ";
  Match together(two);
  EXPECT_THAT(review(together, {v1::STANDING_RUNNING, v1::STANDING_WAITING}),
              EndsWith("agent 'b': it is waiting, but the spec does not say that the game is turn-based"));
  Match stalled(two + "turn_based: true");
  EXPECT_THAT(review(stalled, {v1::STANDING_WAITING, v1::STANDING_TERMINATED}),
              EndsWith("agent 'a': it is waiting for its turn, but no agent is running"));
  Match cut(two + "turn_based: true", 1);
  EXPECT_EQ(review(cut, {v1::STANDING_WAITING, v1::STANDING_RUNNING}), "");
  EXPECT_THAT(cut.step().standing, ElementsAre(v1::STANDING_TRUNCATED, v1::STANDING_TRUNCATED));
  EXPECT_THAT(cut.step().present, ElementsAre(0, 1));
  EXPECT_TRUE(cut.referee->over(0));
}

TEST(Referee, EndsEachAgentOnce) {
  Match match("agent_count: 2 action_count: 1");
  match.Act({0, 0});
  match.step().present = {1, 0};
  EXPECT_EQ(match.Review(), "");
  EXPECT_THAT(match.step().present, ElementsAre(1, 1));
  EXPECT_EQ(match.step().standing[1], v1::STANDING_TERMINATED);
  match.Act({0, -1});
  match.step().present = {1, 1};
  match.step().standing[1] = v1::STANDING_TERMINATED;
  EXPECT_EQ(match.Review(), "");
  EXPECT_THAT(match.step().present, ElementsAre(1, 0));
}

TEST(Referee, ChecksTheStateAndThePicture) {
  Match match("agent_count: 2 action_count: 1 state { tensor { name: 's' data_type: DATA_TYPE_BOOL shape: 3 } }");
  match.Act({0, 0});
  match.step().rendering.emplace().set_pixels("abc");
  EXPECT_THAT(match.Review(), EndsWith("a picture of 0 x 0 x 3 cannot have 3 bytes"));
  match.step().observations.at(1).at(2) = std::byte{7};
  EXPECT_THAT(match.Review(), EndsWith("step 1: element 2 of the state is 7, expected 0 or 1"));
}

}  // namespace
}  // namespace reprise
