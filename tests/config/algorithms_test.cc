#include <string>
#include <vector>

#include "common/config/config.h"
#include "common/config/keys.h"
#include "common/spec/tape_layout.h"
#include "tests/config/fixture.h"

namespace reprise {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

std::string Choose(v1::Algorithm algorithm) { return "algorithm=" + AlgorithmWord(algorithm); }

TEST_F(ConfigTest, EachAlgorithmsDefaultsAreValidAndItsYamlHoldsJustItsKeys) {
  for (const v1::Algorithm algorithm : Algorithms()) {
    v1::RunConfig by_hand;
    by_hand.set_algorithm(algorithm);
    by_hand.mutable_env()->set_name("a");
    FillDefaults(by_hand);
    const std::string yaml = ToYaml(by_hand);
    EXPECT_EQ(ToYaml(Load("env.name: a", {Choose(algorithm)})), yaml);
    EXPECT_EQ(Invalidity(yaml, {}), "");
    for (const Key& key : Key::All()) {
      EXPECT_EQ(origins_.contains(key.name()), key.AppliesTo(algorithm)) << key.name();
      const bool chosen = key.name() == "algorithm" || key.name() == "env.name";
      EXPECT_TRUE(chosen || !key.AppliesTo(algorithm) || key.HoldsDefault(by_hand, algorithm)) << key.name();
    }
  }
}

TEST_F(ConfigTest, TheLastAlgorithmGivesTheDefaultsAndSetKeysStay) {
  const v1::RunConfig dqn = Load("learner.discount: 0.997", {"algorithm=ppo", "algorithm=dqn"});
  EXPECT_EQ(dqn.model().core(), v1::CORE_NONE);
  EXPECT_EQ(dqn.learner().discount(), 0.997);
  EXPECT_EQ(ToYaml(Load("algorithm: dqn", {"algorithm=r2d2"})), ToYaml({}));
  EXPECT_EQ(Load("ppo.epochs: 7", {"algorithm=mappo"}).ppo().epochs(), 7);
}

TEST_F(ConfigTest, AnInapplicableKeyIsRefusedWithFileLineAndNearestKey) {
  EXPECT_THAT(
      Refusal("algorithm: ppo\nreplay:\n  window_rows: 47"),
      AllOf(HasSubstr("run.yaml:3: replay.window_rows applies only to r2d2, dqn, vdn, qmix, and the algorithm is ppo"),
            HasSubstr("the nearest valid key is '")));
  EXPECT_THAT(Refusal("seed: 1\nppo: {epochs: 77}"), HasSubstr("run.yaml:2: ppo.epochs applies only to ppo, mappo"));
  EXPECT_THAT(Refusal("algorithm: vdn", {"model.mixer_width=7"}),
              AllOf(HasSubstr("argument 'model.mixer_width=7'"), HasSubstr("nearest valid key is 'model.width'")));
  EXPECT_THAT(Refusal("algorithm: ppo\nreplay.sampling: uniform"), HasSubstr("replay.sampling applies only"));
}

TEST_F(ConfigTest, DefaultsThatAFileSpellsOutDoNotHoldItToItsAlgorithm) {
  for (const v1::Algorithm first : Algorithms()) {
    const std::string yaml = ToYaml(Load("env.name: a", {Choose(first)}));
    for (const v1::Algorithm second : Algorithms()) {
      EXPECT_EQ(Invalidity(yaml, {Choose(second)}), "") << Choose(first) << " then " << Choose(second);
    }
  }
  EXPECT_FALSE(Load("algorithm: dqn\nreplay.sampling: uniform", {"algorithm=ppo"}).replay().has_sampling());
  EXPECT_EQ(Invalidity(Contents(REPRISE_SOURCE_DIR "/examples/stateless_cartpole.yaml"), {"algorithm=ppo"}), "");
}

TEST_F(ConfigTest, HintsGoByMeaning) {
  EXPECT_THAT(Refusal("algorithm: ppo", {"ppo.gamma=0.9"}), HasSubstr("valid key is 'learner.discount'"));
  EXPECT_THAT(Refusal("batch_size: 64"), HasSubstr("'learner.batch_items', or with ppo 'ppo.minibatch_sequences'"));
  EXPECT_THAT(Refusal("algorithm: ppo", {"learner.batch_items=64"}), HasSubstr("key is 'ppo.minibatch_sequences'"));
  EXPECT_THAT(Refusal("ppo.clip: 0.3"), HasSubstr("key is 'algorithm', as in algorithm=ppo"));
  const std::string ppo = "{algorithm: ppo, env.name: a}";
  EXPECT_THAT(Invalidity(ppo, {"ppo.batch_rollouts=1"}), HasSubstr("set ppo.batch_rollouts=11 or more"));
  EXPECT_EQ(Invalidity(ppo, {"ppo.batch_rollouts=11"}), "");
}

TEST_F(ConfigTest, ALaterLayerDropsTheKeysThatItLeavesNoUseFor) {
  EXPECT_EQ(Invalidity(Contents(REPRISE_SOURCE_DIR "/examples/pong.yaml"), {"algorithm=dqn"}), "");
  EXPECT_EQ(Invalidity(Contents(REPRISE_SOURCE_DIR "/examples/memory_chain.yaml"), {"algorithm=ppo"}), "");
  EXPECT_EQ(Invalidity("{env.name: a, actor.epsilon: 0.3}", {"algorithm=dqn"}), "");
  EXPECT_THAT(Refusal("", {"replay.window_rows=47", "algorithm=ppo"}), HasSubstr("applies only"));

  const std::string falling = "{env.name: a, actor: {epsilon_schedule: linear, epsilon_end: 0.3}}";
  const std::string constant = "actor.epsilon_schedule=constant";
  EXPECT_EQ(Invalidity(falling, {constant}), "");
  EXPECT_EQ(Load(falling, {"actor.epsilon_schedule=exponential"}).actor().epsilon_end(), 0.3);
  EXPECT_EQ(ValidateConfig(LoadConfig(Load(falling), std::nullopt, {constant}).value()), absl::OkStatus());
  EXPECT_THAT(Invalidity(falling, {"actor.epsilon_end=0.2", constant}), HasSubstr("applies only"));
  EXPECT_THAT(Invalidity("{env.name: a, actor.epsilon_end: 0.3}", {"seed=1"}), HasSubstr("applies only"));
}

TEST_F(ConfigTest, DqnsWindowFollowsItsReturns) {
  const v1::RunConfig three = Load("{algorithm: dqn, learner.return_steps: 3, replay.period_rows: 2}");
  EXPECT_EQ(three.replay().window_rows(), 5);
  EXPECT_EQ(WindowShape::Of(three).loss_rows(), 2);
  EXPECT_EQ(LoadConfig(three, std::nullopt, {"learner.return_steps=5"})->replay().window_rows(), 7);
  const std::string dqn = "{algorithm: dqn, env.name: a, learner.return_steps: 3}";
  EXPECT_THAT(Invalidity(dqn, {"replay.window_rows=3"}), HasSubstr("learner.return_steps (3) + 1"));
  EXPECT_THAT(Invalidity(dqn, {"replay={window_rows: 5, period_rows: 3}"}), HasSubstr("some rows miss every loss"));
  EXPECT_THAT(Invalidity(dqn, {"replay.burn_in_rows=2147483647"}), HasSubstr("no row is left"));
}

TEST_F(ConfigTest, RecurrentDqnLearnsFromSequences) {
  const v1::RunConfig config = Load("{algorithm: dqn, model.core: lstm}");
  for (const char* name : {"replay.window_rows", "replay.burn_in_rows", "replay.period_rows", "replay.ratio",
                           "replay.capacity_items", "replay.min_items", "learner.batch_items"}) {
    EXPECT_EQ(Key::Named(name).Line(config), Key::Named(name).Line({})) << name;
  }
  EXPECT_EQ(config.replay().sampling(), v1::SAMPLING_UNIFORM);
  EXPECT_EQ(Invalidity("{algorithm: dqn, model.core: lstm, env.name: a}", {"learner.return_steps=100"}), "");
}

TEST_F(ConfigTest, OneCopyGetsOneShardUnlessMoreAreAskedFor) {
  EXPECT_EQ(Load("actor: {count: 1, env_copies: 1}").replay().shards(), 1);
  EXPECT_EQ(Load("actor: {count: 1, env_copies: 1}", {"replay.shards=2"}).replay().shards(), 2);
}

TEST_F(ConfigTest, ChecksPposBatch) {
  const std::string ppo = "{algorithm: ppo, env.name: a, actor: {count: 2, env_copies: 6}, ppo.rollout_rows: 100}";
  EXPECT_EQ(Invalidity(ppo, {"ppo={sequence_rows: 5, batch_rollouts: 4, max_lag_updates: 4}"}), "");
  EXPECT_EQ(Invalidity(ppo, {"ppo.max_lag_updates=1"}), "");
  EXPECT_THAT(Invalidity(ppo, {"ppo.sequence_rows=7"}), HasSubstr("must divide"));
  EXPECT_THAT(Invalidity(ppo, {"ppo={batch_rollouts: 4, max_lag_updates: 3}"}), HasSubstr("too old"));
  EXPECT_THAT(Invalidity(ppo, {"actor.env_copies=65536"}), HasSubstr("at most 65536 rollouts"));
  EXPECT_THAT(Invalidity(ppo, {"ppo={batch_rollouts: 65536, rollout_rows: 99999, sequence_rows: 1}"}),
              HasSubstr("sequences; lower"));
}

TEST_F(ConfigTest, ResumeComparesTheFixedKeysThatTheAlgorithmReads) {
  const v1::RunConfig stored = Load("algorithm: ppo");
  v1::RunConfig unread = stored;
  unread.mutable_model()->set_mixer_width(3);
  EXPECT_EQ(CheckResumable(stored, unread), absl::OkStatus());
  for (const std::string change : {"ppo.normalize_returns=false", "agents.weights.a=b", "env.resize=[3, 4]"}) {
    EXPECT_THAT(CheckResumable(stored, LoadConfig(stored, std::nullopt, {change}).value()).message(),
                HasSubstr(change.substr(0, 10)));
  }
  EXPECT_THAT(CheckResumable(stored, Load("algorithm: vdn")).message(),
              AllOf(HasSubstr("algorithm from ppo to vdn"), Not(HasSubstr("value_rescaling"))));
}

}  // namespace
}  // namespace reprise
