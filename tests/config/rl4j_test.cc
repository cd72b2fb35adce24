#include <algorithm>
#include <string>
#include <utility>

#include "common/config/config.h"
#include "common/spec/tape_layout.h"
#include "tests/config/fixture.h"

namespace reprise {
namespace {

using testing::HasSubstr;

class Rl4jTest : public ConfigTest {
 protected:
  Rl4jTest() { file_name_ = "Run.JSON"; }

  const std::string example_ = Contents(REPRISE_SOURCE_DIR "/examples/rl4j_cartpole.json");
};

TEST_F(Rl4jTest, EachFieldKeepsItsMeaning) {
  EXPECT_EQ(Invalidity(example_, {"env.name=cartpole"}), "");
  const v1::RunConfig config = Load(example_);
  EXPECT_EQ(config.algorithm(), v1::ALGORITHM_DQN);
  EXPECT_EQ(config.seed(), 123);
  EXPECT_EQ(config.env().max_episode_steps(), 200);
  EXPECT_EQ(config.stop().env_steps(), 150000);
  EXPECT_EQ(config.replay().capacity_items(), 150000);
  EXPECT_EQ(config.replay().min_items(), 42);
  EXPECT_EQ(config.replay().sampling(), v1::SAMPLING_UNIFORM);
  EXPECT_EQ(config.actor().count() * config.actor().env_copies() * config.replay().shards(), 1);

  const v1::LearnerConfig& learner = config.learner();
  EXPECT_EQ(learner.batch_items(), 32);
  EXPECT_EQ(config.replay().ratio(), learner.batch_items() * WindowShape::Of(config).rows);
  EXPECT_EQ(WindowShape::Of(config).loss_rows(), 1);
  EXPECT_EQ(learner.target_period_updates(), 500);
  EXPECT_EQ(learner.reward_factor(), 0.01);
  EXPECT_FALSE(learner.normalize_rewards());
  EXPECT_EQ(learner.discount(), 0.99);
  EXPECT_EQ(learner.loss(), v1::LOSS_HUBER);
  EXPECT_EQ(learner.huber_delta(), 1);
  EXPECT_TRUE(learner.double_q());
  EXPECT_EQ(learner.weight_decay(), 0.001 / 32);

  const v1::ActorConfig& actor = config.actor();
  EXPECT_EQ(actor.epsilon_schedule(), v1::EPSILON_SCHEDULE_LINEAR);
  for (const double step : {0, 10, 11, 510, 910, 1010, 5000}) {
    const double fallen = std::clamp((step - actor.epsilon_delay_steps()) / actor.epsilon_steps(), 0.0, 1.0);
    EXPECT_NEAR(actor.epsilon_start() + fallen * (actor.epsilon_end() - actor.epsilon_start()),
                std::clamp(1 - (step - 10) / 1000, 0.1, 1.0), 1e-12);
  }
}

TEST_F(Rl4jTest, OverridesGoOnTopAndTheStoredFileReadsBack) {
  const v1::RunConfig config = Load(example_, {"model.width=32", "seed=4"});
  EXPECT_EQ(config.model().width(), 32);
  EXPECT_EQ(config.seed(), 4);
  EXPECT_EQ(ToYaml(Load(ToYaml(config))), ToYaml(config));
}

TEST_F(Rl4jTest, ReadsWhatJavaWrites) {
  const v1::RunConfig sparse = Load("{\r\n\t\"seed\" : null,\r\n\t\"batchSize\":8,\"rewardFactor\":1.0E-4\r\n}");
  EXPECT_EQ(sparse.replay().min_items(), 18);
  EXPECT_EQ(sparse.learner().reward_factor(), 1e-4);
  EXPECT_EQ(sparse.learner().target_period_updates(), 100);
  EXPECT_FALSE(sparse.learner().double_q());
  EXPECT_GT(Load(R"({"seed":-5,"maxStep":9})").seed(), 0);
  for (const std::string unclamped : {R"("NaN")", "NaN", R"("Infinity")", "1.7976931348623157E308"}) {
    const std::string json = R"({"errorClamp":)" + unclamped + "}";
    EXPECT_EQ(Load(json).learner().loss(), v1::LOSS_SQUARED);
    EXPECT_EQ(Invalidity(json, {"env.name=a"}), "");
  }
}

TEST_F(Rl4jTest, ErrorsNameTheField) {
  const std::pair<std::string, std::string> cases[] = {
      {"\"batchSize\": 0", "Run.JSON:2 (batchSize): learner.batch_items must be at least 1"},
      {"\"batchSize\": null", "(batchSize): learner.batch_items must be a whole number"},
      {"\"errorClamp\": 0", "(errorClamp): it must be above 0, or nothing is learnt. For no clamp, write"},
      {"\"gamma\": 1.5", "(gamma): learner.discount must be at most 1"},
      {"\"minEpsilon\": {\"a\": 1}", "(minEpsilon)"},
      {"\"doubleDqn\": true", "Run.JSON:2: unknown key 'doubleDqn'"},
      {"\"batch_size\": 3", "the nearest valid key is 'batchSize'"},
      {"\"maxStep\": 3", "Run.JSON:2: duplicate key 'maxStep'"}};
  for (const auto& [field, message] : cases) {
    EXPECT_THAT(Refusal("{\"maxStep\": 9, \"maxEpochStep\": 9,\n" + field + "}"), HasSubstr(message));
  }
}

TEST_F(Rl4jTest, LearningStartsAtTheLatestWhenTheReplayIsFull) {
  const std::string json = R"({"expRepMaxSize": 50, "updateStart": 50})";
  EXPECT_EQ(Invalidity(json, {"env.name=a"}), "");
  EXPECT_EQ(Load(json).replay().min_items(), 50);
  EXPECT_THAT(Invalidity(json, {"env.name=a", "replay.min_items=51"}), HasSubstr("(expRepMaxSize) sets"));
}

TEST_F(Rl4jTest, OverridesKeepOneUpdateForEachStep) {
  EXPECT_EQ(Load(example_, {"learner.return_steps=3"}).replay().ratio(), 32 * 4);
  EXPECT_EQ(Load(example_, {"model.core=lstm", "replay.period_rows=8"}).replay().ratio(), 32 * 40);
  EXPECT_EQ(Load(example_, {"learner.batch_items=8"}).replay().ratio(), 8 * 2);
  EXPECT_EQ(Load(example_, {"learner.return_steps=3", "replay.ratio=5"}).replay().ratio(), 5);
}

TEST_F(Rl4jTest, ItsFieldsDoNotBlockOverrides) {
  for (const char* change : {"actor.epsilon_schedule=constant", "replay.sampling=fifo", "algorithm=ppo"}) {
    EXPECT_EQ(Invalidity(example_, {"env.name=a", change}), "") << change;
  }
  EXPECT_EQ(Invalidity(R"({"errorClamp": 5})", {"env.name=a", "learner.loss=squared"}), "");
}

TEST_F(Rl4jTest, OtherJsonIsAnOrdinaryConfiguration) {
  EXPECT_EQ(Load(R"({"seed":3})").algorithm(), v1::ALGORITHM_R2D2);
  EXPECT_EQ(Load(R"({"algorithm":"ppo","ppo":{"epochs":7}})").ppo().epochs(), 7);
  EXPECT_THAT(Refusal(R"({"gamma":0.9})"), HasSubstr("unknown key 'gamma'"));
  EXPECT_THAT(Refusal(R"({"env":{"name":"a"},"batchSize":3})"), HasSubstr("unknown key 'batchSize'"));
}

}  // namespace
}  // namespace reprise
