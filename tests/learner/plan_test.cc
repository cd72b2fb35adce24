// Who shares weights, and which algorithms and environments are refused together.
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/config/config.h"
#include "common/model/sharing.h"
#include "gmock/gmock.h"
#include "tests/learner/job.h"

namespace reprise {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Strings = std::vector<std::string>;

v1::RunConfig Config(const Strings& settings) { return LoadConfig({}, std::nullopt, settings).value(); }

// Those of `odd` have other actions.
v1::EnvironmentSpec Named(const Strings& names, const std::vector<int>& odd = {}) {
  v1::EnvironmentSpec spec = Game{.agents = static_cast<int>(names.size())}.Spec();
  for (const std::string& name : names) spec.add_agents()->set_name(name);
  for (const int agent : odd) spec.mutable_agents(agent)->mutable_actions()->add_choices(9);
  return spec;
}

// Such as "wolf=0,2 sheep=1", or the refusal.
std::string Groups(const v1::EnvironmentSpec& spec, const Strings& settings = {}) {
  const absl::StatusOr<std::vector<WeightGroup>> groups = ShareWeights(Config(settings).agents(), spec);
  if (!groups.ok()) return std::string(groups.status().message());
  return absl::StrJoin(*groups, " ", [](std::string* out, const WeightGroup& group) {
    absl::StrAppend(out, group.name, "=", absl::StrJoin(group.agents, ","));
  });
}

std::string Refusal(const Game& game, const Strings& settings) {
  const absl::Status status = ModelPlan::Create(Config(settings), game.Spec()).status();
  EXPECT_TRUE(absl::IsInvalidArgument(status)) << status;
  return std::string(status.message());
}

TEST(Sharing, GoesByTypeUnlessToldOtherwise) {
  const v1::EnvironmentSpec spec = Named({"wolf_0", "sheep_0", "wolf_1", "dog"});
  EXPECT_EQ(Groups(spec), "wolf=0,2 sheep=1 dog=3");
  EXPECT_EQ(Groups(spec, {"agents.sharing=separate"}), "wolf_0=0 sheep_0=1 wolf_1=2 dog=3");
  EXPECT_EQ(Groups(spec, {"agents.weights.wolf=canine", "agents.weights.dog=canine"}), "canine=0,2,3 sheep=1");
  EXPECT_EQ(Groups(spec, {"agents.weights.wolf=pack", "agents.weights.wolf_1=loner"}), "pack=0 sheep=1 loner=2 dog=3");
  EXPECT_EQ(Groups(spec, {"agents.sharing=separate", "agents.weights.wolf=pack"}), "pack=0,2 sheep_0=1 dog=3");
  EXPECT_EQ(Groups(Game{.agents = 3}.Spec()), "agent=0,1,2");
  EXPECT_EQ(Groups(Named({"0", "1"})), "agent=0,1");
}

TEST(Sharing, AgentsWithOtherSpacesAreOfAnotherType) {
  EXPECT_EQ(Groups(Named({"a_0", "a_1", "a_2", "a_3"}, {1, 3})), "a=0,2 a_1=1,3");
  EXPECT_EQ(Groups(Named({"a_1", "a"}, {1})), "a=0 a_=1");
  EXPECT_THAT(Groups(Named({"a_0", "a_1"}, {1}), {"agents.weights.a=all"}),
              AllOf(HasSubstr("'all' need the same spaces"), HasSubstr("a_0"), HasSubstr("a_1")));
}

TEST(Sharing, AnAgentWithAFixedPolicyLearnsNothing) {
  const v1::EnvironmentSpec spec = Named({"wolf_0", "sheep_0", "wolf_1"});
  EXPECT_EQ(Groups(spec, {"agents.policies.wolf=random"}), "sheep=1");
  EXPECT_THAT(ModelPlan::Create(Config({"agents.policies.wolf_0=random"}), spec).value().network_of,
              ElementsAre(ModelPlan::kNoNetwork, 0, 1));
  EXPECT_THAT(Groups(spec, {"agents.policies.wolf=random", "agents.policies.sheep=random"}),
              HasSubstr("no agent to learn"));
}

TEST(Sharing, AnUnknownAgentIsRefusedWithTheKnownOnes) {
  for (const std::string key : {"agents.weights", "agents.policies"}) {
    EXPECT_THAT(Groups(Named({"wolf_0", "sheep_0"}), {key + ".fox=random"}),
                AllOf(HasSubstr(key), HasSubstr("'fox'"), HasSubstr("sheep, sheep_0, wolf, wolf_0")));
  }
}

TEST(Sharing, SelfPlayIsTheDefaultOnlyForOpponentsThatAllLearn) {
  v1::EnvironmentSpec spec = Game{.agents = 2}.Spec();
  EXPECT_FALSE(IsSelfPlay(Config({}), spec));
  EXPECT_TRUE(IsSelfPlay(Config({"agents.self_play=on"}), spec));
  spec.set_competitive(true);
  EXPECT_TRUE(IsSelfPlay(Config({}), spec));
  for (const std::string setting :
       {"agents.self_play=off", "agents.policies.agent_1=random", "algorithm=vdn", "env.team_reward=sum"}) {
    EXPECT_FALSE(IsSelfPlay(Config({setting}), spec)) << setting;
  }
}

TEST(Pairing, ARefusalNamesAnAlgorithmThatFits) {
  const struct {
    Game game;
    Strings refused;
    std::string reason, advised;
  } cases[] = {{{.actions = Actions::kBox}, {"r2d2", "dqn"}, "needs discrete actions", "ppo"},
               {{.agents = 2, .actions = Actions::kBox}, {"vdn", "qmix"}, "needs discrete actions", "mappo"},
               {{}, {"vdn", "qmix", "mappo"}, "has one", "ppo"},
               {{.agents = 2, .turn_based = true}, {"vdn", "qmix", "mappo"}, "is turn-based", "ppo"}};
  for (const auto& [game, refused, reason, advised] : cases) {
    for (const std::string& name : refused) {
      EXPECT_THAT(Refusal(game, {"algorithm=" + name}),
                  AllOf(HasSubstr("algorithm=" + name), HasSubstr(reason), HasSubstr("use algorithm=" + advised)));
    }
    EXPECT_EQ(ModelPlan::Create(Config({"algorithm=" + advised}), game.Spec()).status(), absl::OkStatus());
  }
}

TEST(Pairing, SettingsThatCannotApplyAreRefused) {
  EXPECT_THAT(Refusal({}, {"agents.self_play=on"}), HasSubstr("one agent"));
  EXPECT_THAT(Refusal({}, {"model.stacked_frames=2"}), HasSubstr("applies to images"));
  EXPECT_THAT(
      Refusal({.observations = Observations::kImages, .agents = 2, .turn_based = true}, {"model.stacked_frames=2"}),
      HasSubstr("turn-based"));
  EXPECT_THAT(Refusal({}, {"model.encoders.a.route=around", "model.previous_action=false"}),
              HasSubstr("model.core=none"));
  EXPECT_THAT(Refusal({.agents = 8}, {"agents.sharing=separate", "model.width=8192"}), HasSubstr("lower model.width"));
}

}  // namespace
}  // namespace reprise
