// The Join protocol between a real hub and real links, over a socket.
#include <cmath>
#include <numeric>
#include <thread>
#include <vector>

#include "actor/acting/learner_link.h"
#include "common/process/private_folder.h"
#include "common/spec/spec.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "learner/actor_hub.h"
#include "learner/roster.h"

namespace reprise {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

constexpr absl::Duration kSlice = absl::Milliseconds(5);

v1::JoinRequest SpecMessage(int actions) {
  v1::JoinRequest request;
  request.mutable_spec()->set_action_count(actions);
  request.mutable_spec()->set_agent_count(1);
  *request.mutable_spec()->add_observations()->mutable_tensor() = MakeTensorSpec("x", v1::DATA_TYPE_FLOAT32);
  return request;
}

ParameterSet Set(int64_t epoch, int64_t updates, const std::vector<float>& values) {
  ParameterSet set{.bytes =
                       absl::Cord(std::string_view(reinterpret_cast<const char*>(values.data()), 4 * values.size()))};
  set.version.set_epoch(epoch);
  set.version.set_updates(updates);
  return set;
}

class JoinTest : public testing::Test {
 protected:
  std::unique_ptr<LearnerLink> Join(v1::Role role = v1::ROLE_ACTOR) {
    std::unique_ptr<LearnerLink> link;
    std::atomic<bool> joined = false;
    const std::jthread joiner([&] {
      link = LearnerLink::Join(hub_->address(), role).value();
      joined = true;
    });
    while (!joined) roster_.Poll(kSlice);
    return link;
  }

  std::unique_ptr<LearnerLink> JoinActor() {
    const int before = roster_.actor_count();
    std::unique_ptr<LearnerLink> link = Join();
    link->Send(SpecMessage(2));
    while (roster_.actor_count() == before) roster_.Poll(kSlice);
    return link;
  }

  LearnerLink::Orders Await(LearnerLink& link) {
    while (true) {
      roster_.Poll(absl::ZeroDuration());
      LearnerLink::Orders orders = link.Take(kSlice);
      if (orders.parameters || orders.turn || orders.end) return orders;
    }
  }

  const std::unique_ptr<PrivateFolder> folder_ = PrivateFolder::Create().value();
  std::unique_ptr<ActorHub> hub_ = ActorHub::Listen(folder_->SocketAddress("learner")).value();
  Roster roster_{*hub_, {}, std::nullopt};
};

TEST_F(JoinTest, A64MibModelArrivesWhole) {
  std::vector<float> values((16 << 20) + 3);
  std::iota(values.begin(), values.end(), -8e6F);
  roster_.Publish(Set(0, 1, values));
  EXPECT_TRUE(Await(*JoinActor()).parameters.value().values == values);
}

TEST_F(JoinTest, ASlowActorSkipsWholeVersionsAndEndsOnTheLast) {
  const std::unique_ptr<LearnerLink> link = JoinActor();
  constexpr int kVersions = 40;
  for (int version = 1; version <= kVersions; ++version) {
    roster_.Publish(Set(0, version, std::vector(600'000, static_cast<float>(version))));
  }
  for (int64_t seen = 0; seen < kVersions;) {
    const LearnerLink::Parameters parameters = Await(*link).parameters.value();
    ASSERT_GT(parameters.version.updates(), seen);
    seen = parameters.version.updates();
    ASSERT_TRUE(parameters.values == std::vector(600'000, static_cast<float>(seen)));
  }
}

TEST_F(JoinTest, ALaterEpochWithFewerUpdatesStillArrives) {
  const std::unique_ptr<LearnerLink> link = JoinActor();
  roster_.Publish(Set(0, 100, {1}));
  Await(*link);
  roster_.Publish(Set(1, 40, {2}));
  EXPECT_THAT(Await(*link).parameters.value().values, testing::ElementsAre(2));
}

TEST_F(JoinTest, AFreedIndexIsReusedWithANewSeed) {
  std::unique_ptr<LearnerLink> first = JoinActor();
  const std::unique_ptr<LearnerLink> second = JoinActor();
  const uint64_t first_seed = first->assignment().seed();
  EXPECT_EQ(second->assignment().index(), 1);
  EXPECT_NE(second->assignment().seed(), first_seed);
  first.reset();
  while (roster_.has_actor(0)) roster_.Poll(kSlice);
  const std::unique_ptr<LearnerLink> third = JoinActor();
  EXPECT_EQ(third->assignment().index(), 0);
  EXPECT_NE(third->assignment().seed(), first_seed);
}

TEST_F(JoinTest, AnotherEnvironmentIsRefusedAndTheRunGoesOn) {
  const std::unique_ptr<LearnerLink> first = JoinActor();
  const std::unique_ptr<LearnerLink> other = Join();
  other->Send(SpecMessage(3));
  EXPECT_THAT(Await(*other).end.value().message(), AllOf(HasSubstr("2 actions"), HasSubstr("3 actions")));
  EXPECT_EQ(roster_.actor_count(), 1);
}

TEST_F(JoinTest, AMessageOutOfOrderIsRefused) {
  const std::unique_ptr<LearnerLink> link = Join();
  v1::JoinRequest request;
  request.mutable_report();
  link->Send(request);
  EXPECT_THAT(Await(*link).end.value().message(), HasSubstr("must be the environment's spec"));
}

TEST_F(JoinTest, AnImpossibleReportIsRefusedAndNotCounted) {
  roster_.Publish(Set(0, 0, {1}));
  const std::pair<void (*)(v1::Report&), std::string> cases[] = {
      {[](v1::Report& report) { report.set_env_steps(-1); }, "env_steps must be 0 to"},
      {[](v1::Report& report) { report.set_items(INT64_MAX); }, "items must be 0 to"},
      {[](v1::Report& report) { report.add_episodes()->set_total_reward(NAN); }, "total_reward must be finite"},
      {[](v1::Report& report) { report.add_episodes()->mutable_agent_returns()->resize(2, 0); }, "0 or 1 long, not 2"},
  };
  for (const auto& [spoil, message] : cases) {
    const std::unique_ptr<LearnerLink> link = JoinActor();
    v1::JoinRequest request;
    spoil(*request.mutable_report());
    link->Send(request);
    while (!link->has_ended()) ASSERT_TRUE(roster_.Poll(kSlice).reports.empty());
    const absl::Status end = link->Take(kSlice).end.value();
    EXPECT_EQ(end.code(), absl::StatusCode::kInvalidArgument);
    EXPECT_THAT(end.message(), HasSubstr(message));
  }
}

TEST_F(JoinTest, AnEvaluationOfNaNIsRefused) {
  const std::unique_ptr<LearnerLink> link = Join(v1::ROLE_EVALUATOR);
  link->SendSpec(SpecMessage(2).spec());
  while (!roster_.has_idle_evaluator()) roster_.Poll(kSlice);
  roster_.Evaluate(Set(0, 7, {1}));
  v1::JoinRequest request;
  request.mutable_evaluation()->set_episodes(1);
  request.mutable_evaluation()->set_mean_return(NAN);
  link->Send(request);
  while (!link->has_ended()) ASSERT_FALSE(roster_.Poll(kSlice).evaluation.has_value());
  EXPECT_THAT(link->Take(kSlice).end.value().message(), HasSubstr("mean_return must be finite"));
  EXPECT_FALSE(roster_.is_evaluating());
}

TEST_F(JoinTest, NoReportIsLostWhileTheLearnerIsBusy) {
  roster_.Publish(Set(0, 0, {1}));
  const std::unique_ptr<LearnerLink> link = JoinActor();
  v1::JoinRequest request;
  for (int i = 0; i < 300; ++i) {
    request.mutable_report()->set_env_steps(i);
    link->Send(request);
  }
  for (int expected = 0; expected < 300;) {
    for (const Roster::ActorReport& news : roster_.Poll(kSlice).reports) ASSERT_EQ(news.report.env_steps(), expected++);
  }
}

TEST_F(JoinTest, AnEvaluatorThatLeavesFreesItsEvaluation) {
  std::unique_ptr<LearnerLink> link = Join(v1::ROLE_EVALUATOR);
  link->Send(SpecMessage(2));
  while (!roster_.has_idle_evaluator()) roster_.Poll(kSlice);
  roster_.Evaluate(Set(0, 7, {1}));
  EXPECT_EQ(Await(*link).parameters.value().version.updates(), 7);
  EXPECT_FALSE(roster_.has_idle_evaluator());
  link.reset();
  while (roster_.is_evaluating()) roster_.Poll(kSlice);
  EXPECT_FALSE(roster_.has_idle_evaluator());
}

TEST_F(JoinTest, TheEndOfTheRunIsNoError) {
  const std::unique_ptr<LearnerLink> link = JoinActor();
  hub_.reset();
  while (!link->has_ended()) link->Take(kSlice);
  EXPECT_EQ(link->Take(kSlice).end, absl::OkStatus());
}

}  // namespace
}  // namespace reprise
