// With the same weights, an actor's single steps and the learner's windows must say the same.
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "common/model/policy.h"
#include "common/model/select_action.h"
#include "common/spec/agents.h"
#include "common/spec/spec.h"
#include "tests/learner/job.h"
#include "tests/learner/reference/learner.h"

namespace reprise {
namespace {

using ActorAgreementTest = DeviceTest;

struct Answer {
  int step, item, agent;
  // Into the batch's columns.
  int64_t at;
  const float* scores;
  float value;
};

// Shows a new actor the batch's rows after the history, each item as one environment copy.
void StepThrough(const Job& job, const HostBatch& batch, const std::function<void(const Answer&)>& listen) {
  const int agents = job.plan.tape.slots;
  const int history = WindowShape::Of(job.config).history;
  const std::unique_ptr<Policy> policy = Policy::Create(job.plan, job.config.learner().device()).value();
  ASSERT_EQ(policy->Load(absl::MakeConstSpan(job.Varied().sections).first(job.plan.size())), absl::OkStatus());
  const std::unique_ptr<PolicyGroup> group = policy->AddGroup(static_cast<int>(batch.items)).value();
  for (int item = 0; item < batch.items; ++item) {
    std::fill_n(batch.Column<uint8_t>(kFirstColumn) + (item * batch.rows + history) * agents, agents, 1);
  }
  for (int row = history; row < batch.rows; ++row) {
    std::vector<std::vector<std::byte>> columns(kObservationColumn + job.plan.spec.observations_size());
    for (int column = 0; column < std::ssize(columns); ++column) {
      const int64_t bytes = TensorBytes(job.plan.tape.columns[column]);
      for (int item = 0; item < batch.items; ++item) {
        const std::byte* from = batch.Column<std::byte>(column) + (item * batch.rows + row) * bytes;
        columns[column].insert(columns[column].end(), from, from + bytes);
      }
    }
    ASSERT_EQ(group->Observe(absl::MakeSpan(columns).subspan(kObservationColumn),
                             reinterpret_cast<uint8_t*>(columns[kFirstColumn].data()),
                             reinterpret_cast<int32_t*>(columns[kPreviousActionColumn].data())),
              absl::OkStatus());
    for (int network = 0; network < std::ssize(job.plan.networks); ++network) {
      std::vector<int32_t> slots;
      for (int slot = 0; slot < batch.items * agents; ++slot) {
        if (job.plan.network_of[slot % agents] == network) slots.push_back(slot);
      }
      const Scores scores = group->Step(network, slots, /*with_values=*/true).value();
      for (int i = 0; i < std::ssize(slots); ++i) {
        const int item = slots[i] / agents;
        const int agent = slots[i] % agents;
        listen({row - history, item, agent, (item * batch.rows + row) * agents + agent,
                scores.actions + i * job.plan.networks[network].action.back().outputs, scores.values[i]});
      }
    }
  }
}

// The learner's pass equals the reference, so this also shows that it equals the actor's steps.
TEST_P(ActorAgreementTest, StepsEqualAnUnrolledWindow) {
  for (const std::string core : {"lstm", "gru", "none"}) {
    for (const bool has_odd_agent : {false, true}) {
      const Job job(GetParam(), {.observations = Observations::kImages, .agents = 2, .has_odd_agent = has_odd_agent},
                    {"model.core=" + core, "model.stacked_frames=2", "replay.burn_in_rows=0"});
      const HostBatch batch = job.Batch(*job.Start(job.Fresh()), 0);
      std::vector<std::vector<float>> actual(2);
      StepThrough(job, batch, [&](const Answer& answer) {
        std::vector<float>& outputs = actual[answer.agent];
        outputs.insert(outputs.end(), answer.scores, answer.scores + MaskWidth(ActionsOf(job.plan.spec, answer.agent)));
        outputs.push_back(answer.value);
      });
      for (const int agent : {0, 1}) {
        const std::vector<double> expected =
            reference::Learner(job.config, job.plan, job.Varied()).Outputs(batch, agent);
        ASSERT_EQ(actual[agent].size(), expected.size());
        for (size_t i = 0; i < expected.size(); ++i) ASSERT_NEAR(actual[agent][i], expected[i], 1e-5) << core << i;
      }
    }
  }
}

TEST_P(ActorAgreementTest, ThePpoRatioIsOne) {
  for (const Actions actions : {Actions::kDiscrete, Actions::kMultiDiscrete, Actions::kBox}) {
    const Job job(GetParam(), {.agents = 3, .actions = actions, .has_odd_agent = true},
                  {"algorithm=mappo", "learner.learning_rate=0", "ppo.sequence_rows=4", "ppo.clip=1e-5"});
    const std::unique_ptr<Updater> updater = job.Start(job.Varied());
    const HostBatch batch = job.Batch(*updater, 0);
    std::mt19937_64 random(1);
    StepThrough(job, batch, [&](const Answer& answer) {
      if (batch.Column<uint8_t>(kPresentColumn)[answer.at] == 0) return;
      batch.Column<float>(job.plan.tape.log_probability)[answer.at] =
          ActionSelector(ActionsOf(job.plan.spec, answer.agent))
              .Sample(answer.scores, batch.Column<uint8_t>(kLegalColumn) + answer.at * MaskWidth(job.plan.spec), random,
                      batch.Column<int32_t>(kActionColumn) + answer.at * ActionWords(job.plan.spec))
              .value();
    });
    const UpdateResult result = UpdateOnce(*updater, batch);
    EXPECT_GT(result.figures.at("learner/entropy"), 0.5);
    EXPECT_NEAR(result.figures.at("learner/divergence"), 0, 1e-7);
    EXPECT_EQ(result.figures.at("learner/clipped_share"), 0);
  }
}

INSTANTIATE_TEST_SUITE_P(, ActorAgreementTest, testing::Values(v1::DEVICE_CPU, v1::DEVICE_CUDA), DeviceTest::Name);

}  // namespace
}  // namespace reprise
