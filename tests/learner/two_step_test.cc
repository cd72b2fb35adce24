// The two-step game of Rashid et al. (2018), learnt from a record of uniform play. Agent 0's first action picks a
// branch. Branch A then pays 7, and branch B pays 0, 1 or 8 as none, one or both of the agents play 1.
#include <array>
#include <cstring>
#include <string>
#include <vector>

#include "common/model/policy.h"
#include "common/spec/spec.h"
#include "tests/learner/job.h"

namespace reprise {
namespace {

using TwoStepTest = DeviceTest;
using Joint = std::array<int32_t, 2>;

enum Place : int32_t { kBranchA, kBranchB, kStart };
constexpr int kRows = 3;

float Payoff(int32_t branch, Joint actions) {
  return branch == kBranchA ? 7 : std::array{0.0F, 1.0F, 8.0F}[actions[0] + actions[1]];
}

v1::EnvironmentSpec TwoStepSpec() {
  v1::EnvironmentSpec spec;
  spec.set_agent_count(2);
  spec.set_action_count(2);
  *spec.add_observations()->mutable_tensor() = MakeTensorSpec("place", v1::DATA_TYPE_INT32);
  spec.mutable_observations(0)->add_categories(3);
  return spec;
}

class Team {
 public:
  Team(v1::Device device, const std::string& algorithm, int return_steps, int seed)
      : job_(device, TwoStepSpec(),
             {"algorithm=" + algorithm, "learner.return_steps=" + std::to_string(return_steps), "model.core=none",
              "replay.window_rows=3", "replay.burn_in_rows=0", "learner.batch_items=16", "learner.discount=0.99",
              "learner.learning_rate=0.003", "learner.learning_rate_decay_updates=100",
              "learner.target_period_updates=25"}) {
    const std::unique_ptr<Updater> updater = job_.Start(job_.Fresh(seed));
    const HostBatch batch(job_.config, job_.plan, *updater);
    for (int item = 0; item < batch.items; ++item) {
      const int32_t branch = item & 1;
      const Joint second = {item >> 2 & 1, item >> 3};
      Write(batch, item * kRows, kStart, {branch, item >> 1 & 1}, 0, v1::STANDING_RUNNING);
      Write(batch, item * kRows + 1, branch, second, Payoff(branch, second), v1::STANDING_RUNNING);
      Write(batch, item * kRows + 2, branch, {}, 0, v1::STANDING_TERMINATED);
      batch.weights()[item] = 1;
    }
    for (int update = 0; update < 1500; ++update) UpdateOnce(*updater, batch);
    learnt_.sections = AllSections(*updater);
    learnt_.sections.resize(job_.plan.size());
  }

  // The team's value of picking it: the mean that an update reports of a batch with no other move.
  double Value(int32_t branch) const {
    const std::unique_ptr<Updater> updater = job_.Start(learnt_);
    const HostBatch batch(job_.config, job_.plan, *updater);
    for (const int other : {0, 1}) Write(batch, other * kRows, kStart, {branch, other}, 0, v1::STANDING_RUNNING);
    return UpdateOnce(*updater, batch).figures.at("learner/q");
  }

  // With each agent greedy on its own.
  float Earn() const {
    const std::unique_ptr<Policy> policy = Policy::Create(job_.plan, job_.config.learner().device()).value();
    EXPECT_EQ(policy->Load(learnt_.sections), absl::OkStatus());
    const std::unique_ptr<PolicyGroup> group = policy->AddGroup(1).value();
    const auto choose = [&](int32_t place) {
      const Joint places = {place, place};
      const Joint previous = {kNoAction, kNoAction};
      const std::array<uint8_t, 2> first = {1, 1};
      std::vector observations(1, std::vector<std::byte>(sizeof(places)));
      std::memcpy(observations[0].data(), places.data(), sizeof(places));
      EXPECT_EQ(group->Observe(observations, first.data(), previous.data()), absl::OkStatus());
      const float* q = group->Step(0, {0, 1}, /*with_values=*/false).value().actions;
      return Joint{q[1] > q[0] ? 1 : 0, q[3] > q[2] ? 1 : 0};
    };
    const int32_t branch = choose(kStart)[0];
    return Payoff(branch, choose(branch));
  }

 private:
  void Write(const HostBatch& batch, int row, int32_t place, Joint actions, float reward, v1::Standing standing) const {
    for (const int agent : {0, 1}) {
      const int64_t at = row * 2 + agent;
      std::fill_n(batch.Column<uint8_t>(kLegalColumn) + at * 2, 2, 1);
      batch.Column<uint8_t>(kPresentColumn)[at] = 1;
      batch.Column<uint8_t>(kStandingColumn)[at] = standing;
      batch.Column<int32_t>(kActionColumn)[at] = actions[agent];
      batch.Column<float>(kRewardColumn)[at] = reward;
      batch.Column<int32_t>(kObservationColumn)[at] = place;
      batch.Column<int32_t>(job_.plan.tape.agent)[at] = agent;
    }
  }

  const Job job_;
  TrainingState learnt_;
};

TEST_P(TwoStepTest, QmixValuesBothBranchesAndEarnsEight) {
  for (int seed = 1; seed <= 5; ++seed) {
    const Team team(GetParam(), "qmix", 1, seed);
    EXPECT_NEAR(team.Value(kBranchA), 6.93, 0.2) << seed;
    EXPECT_NEAR(team.Value(kBranchB), 7.92, 0.2) << seed;
    EXPECT_EQ(team.Earn(), 8) << seed;
  }
}

// The sum that fits branch B best is -1.5, 2.5 and 6.5.
TEST_P(TwoStepTest, VdnEarnsSeven) {
  const Team team(GetParam(), "vdn", 1, 1);
  EXPECT_NEAR(team.Value(kBranchA), 6.93, 0.2);
  EXPECT_NEAR(team.Value(kBranchB), 0.99 * 6.5, 0.2);
  EXPECT_EQ(team.Earn(), 7);
}

TEST_P(TwoStepTest, TwoStepReturnsValueThePlayThatWasRecorded) {
  const Team team(GetParam(), "qmix", 2, 1);
  EXPECT_NEAR(team.Value(kBranchA), 6.93, 0.2);
  EXPECT_NEAR(team.Value(kBranchB), 2.475, 0.2);
}

INSTANTIATE_TEST_SUITE_P(, TwoStepTest, testing::Values(v1::DEVICE_CPU, v1::DEVICE_CUDA), DeviceTest::Name);

}  // namespace
}  // namespace reprise
