// Whole updates on random tapes, against the reference.
#include <hwy/highway.h>

#include <cmath>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "tests/learner/job.h"
#include "tests/learner/reference/learner.h"

namespace reprise {
namespace {

using enum Observations;
using enum Actions;
using Settings = std::vector<std::string>;

// From zero, Adam's first moment is a tenth of one step's gradient, and a decaying sum of several steps'.
UpdateResult ExpectUpdateMatchesReference(const Job& job, double tolerance) {
  constexpr float kRewardScale = 1.5;
  constexpr int kUpdatesBefore = 9;
  TrainingState state = job.Varied();
  state.updates = kUpdatesBefore;
  const std::unique_ptr<Updater> updater = job.Start(state);
  EXPECT_EQ(updater->SetStatistics({}, kRewardScale), absl::OkStatus());
  const HostBatch batch = job.Batch(*updater, kUpdatesBefore);
  const UpdateResult result = UpdateOnce(*updater, batch);
  const std::vector<float> sections = AllSections(*updater);

  reference::Learner learner(job.config, job.plan, state);
  const reference::Result expected = learner.Update(batch, kRewardScale);
  EXPECT_EQ(result.updates, learner.updates);
  EXPECT_EQ(result.optimizer_steps, learner.steps);
  EXPECT_LT(RelativeError(result.priorities, expected.priorities), tolerance);
  EXPECT_EQ(result.figures.size(), expected.figures.size());
  for (const auto& [name, value] : expected.figures) {
    const bool may_cancel = name == "learner/q" || name == "learner/explained_variance";
    EXPECT_NEAR(result.figures.at(name), value, tolerance * (std::abs(value) + (may_cancel ? 1 : 1e-9))) << name;
  }
  for (const TensorPlan& tensor : job.plan.layout.tensors()) {
    const Section section = tensor.name == "returns.scale" ? kOnlineSection : kFirstMomentSection;
    EXPECT_LT(RelativeError(sections, learner.sections, section * job.plan.size() + tensor.offset, tensor.size),
              tolerance)
        << tensor.name;
  }
  return result;
}

class GradientsTest : public DeviceTest {
 protected:
  static UpdateResult Check(const Game& game, const Settings& settings, double tolerance = 1e-4) {
    SCOPED_TRACE(absl::StrJoin(settings, " "));
    return ExpectUpdateMatchesReference(Job(GetParam(), game, settings), tolerance);
  }
};

TEST_P(GradientsTest, R2d2) {
  for (const std::string core : {"model.core=lstm", "model.core=gru", "model.core=none"}) {
    Check({}, {core});
    Check({kEveryKind, 3}, {core, "replay.window_rows=45"});
    Check({}, {core, "learner.double_q=false", "learner.value_rescaling=false", "replay.burn_in_rows=0",
               "learner.return_steps=20", "model.previous_action=false", "learner.batch_items=1"});
  }
}

TEST_P(GradientsTest, Dqn) {
  const std::string dqn = "algorithm=dqn";
  const Settings transitions = {dqn, "replay.window_rows=2", "replay.burn_in_rows=0", "learner.return_steps=1",
                                "learner.batch_items=37"};
  for (const Settings& more : std::vector<Settings>{
           {},
           {"learner.double_q=false", "model.dueling=false"},
           {"learner.loss=huber", "learner.huber_delta=0.4", "learner.reward_factor=0.3"},
           {"learner.weight_decay=0.01", "model.encoder_layers=3", "model.dueling=false"},
           {"learner.return_steps=3", "replay.window_rows=4"},
           {"learner.return_steps=3", "replay.window_rows=9", "replay.burn_in_rows=2", "model.core=lstm"}}) {
    Settings settings = transitions;
    settings.insert(settings.end(), more.begin(), more.end());
    Check({}, settings);
  }
}

TEST_P(GradientsTest, SeveralChoices) {
  Check({.actions = kMultiDiscrete}, {});
  Check({.actions = kMultiDiscrete}, {"algorithm=dqn", "model.dueling=false", "learner.double_q=false"});
  Check({.agents = 2, .actions = kMultiDiscrete}, {"algorithm=qmix"});
}

TEST_P(GradientsTest, Vdn) {
  Check({.agents = 3}, {"algorithm=vdn"});
  Check({.agents = 2}, {"algorithm=vdn", "env.team_reward=sum", "learner.value_rescaling=true", "model.core=none"});
}

TEST_P(GradientsTest, Qmix) {
  Check({.agents = 3, .has_state = true}, {"algorithm=qmix"});
  Check({kEveryKind, 3}, {"algorithm=qmix", "model.mixer_width=37", "learner.return_steps=1", "model.core=lstm"});
  Check({.agents = 35}, {"algorithm=qmix", "model.mixer_width=5", "model.core=none", "learner.loss=huber"});
}

TEST_P(GradientsTest, Ppo) {
  for (const Actions actions : {kDiscrete, kMultiDiscrete, kBox}) {
    for (const std::string core : {"model.core=lstm", "model.core=gru", "model.core=none"}) {
      // 15 sequences leave a last minibatch of one.
      const UpdateResult result =
          Check({.actions = actions}, {"algorithm=ppo", core, "ppo.sequence_rows=4", "ppo.minibatch_sequences=7"});
      EXPECT_GT(result.figures.at("learner/clipped_share"), 0);
      EXPECT_GT(result.figures.at("learner/stale_share"), 0);
    }
  }
  Check({kEveryKind}, {"algorithm=ppo", "ppo.normalize_advantages=false", "ppo.normalize_returns=false", "seed=5",
                       "ppo.gae_lambda=0.5", "ppo.clip=0.05", "ppo.entropy_weight=0.3", "ppo.value_weight=2"});
  Check({}, {"algorithm=ppo", "ppo.batch_rollouts=37", "ppo.rollout_rows=35", "ppo.minibatch_sequences=0",
             "ppo.epochs=1", "learner.max_gradient_norm=0.05", "learner.weight_decay=0.01"});
  Check({}, {"algorithm=ppo", "ppo.sequence_rows=1", "ppo.minibatch_sequences=1000", "ppo.max_lag_updates=1"});
}

TEST_P(GradientsTest, Mappo) {
  Check({.agents = 3, .has_state = true}, {"algorithm=mappo", "ppo.sequence_rows=6", "ppo.minibatch_sequences=4"});
  Check({kEveryKind, 2, kBox}, {"algorithm=mappo", "env.team_reward=sum", "model.core=lstm"});
}

TEST_P(GradientsTest, AgentsWithWeightsOfTheirOwn) {
  for (const std::string name : {"r2d2", "vdn", "qmix", "ppo", "mappo"}) {
    const std::string algorithm = "algorithm=" + name;
    Check({.agents = 3}, {algorithm, "agents.sharing=separate"});
    Check({.observations = kEveryKind, .agents = 3, .has_odd_agent = true}, {algorithm});
    Check({.agents = 3}, {algorithm, "agents.policies.agent_0=random"});
  }
  Check({.agents = 3, .actions = kBox, .has_odd_agent = true}, {"algorithm=mappo", "ppo.sequence_rows=6"});
  Check({.agents = 3}, {"algorithm=ppo", "ppo.sequence_rows=6"});
}

TEST_P(GradientsTest, TurnBasedSeats) {
  for (const std::string algorithm : {"algorithm=r2d2", "algorithm=ppo"}) {
    Check({.agents = 2, .turn_based = true}, {algorithm});
    Check({.agents = 2, .turn_based = true}, {algorithm, "agents.sharing=separate"});
    Check({.observations = kEveryKind, .agents = 3, .turn_based = true, .has_odd_agent = true}, {algorithm});
    Check({.agents = 2, .turn_based = true}, {algorithm, "agents.policies.agent_0=random"});
  }
}

TEST_P(GradientsTest, KeysAroundTheCore) {
  for (const std::string algorithm : {"algorithm=r2d2", "algorithm=ppo"}) {
    for (const std::string core : {"model.core=lstm", "model.core=none"}) {
      Check({kEveryKind}, {algorithm, core, "model.encoders.b.route=around", "model.encoders.e.route=around"});
    }
  }
}

TEST_P(GradientsTest, Images) {
  for (const std::string stack : {"1", "3", "4"}) {
    Check({kImages, 2}, {"model.stacked_frames=" + stack, "learner.batch_items=2"}, 2e-3);
  }
  Check({kImages, 2},
        {"algorithm=mappo", "model.stacked_frames=3", "agents.sharing=separate", "ppo.batch_rollouts=2",
         "ppo.rollout_rows=6", "ppo.sequence_rows=3", "ppo.minibatch_sequences=3", "ppo.epochs=1"},
        2e-3);
}

// Rounding flips a few ReLUs, best actions and clips, so only larger batches come close.
TEST_P(GradientsTest, TheFastestPrecisionIsClose) {
  for (const Game& game : {Game{kVector}, Game{kImages}}) {
    Check(game,
          {"model.precision=auto", "model.core=lstm", "model.width=64", "learner.batch_items=16",
           "learner.double_q=false"},
          0.2);
  }
  Check({.agents = 2}, {"algorithm=qmix", "model.precision=auto", "model.width=64", "learner.batch_items=32"}, 0.2);
  for (const Actions actions : {kDiscrete, kBox}) {
    Check({.agents = 2, .actions = actions},
          {"algorithm=mappo", "model.precision=auto", "model.width=64", "ppo.batch_rollouts=32",
           "ppo.minibatch_sequences=16", "ppo.epochs=1"},
          0.2);
  }
}

TEST(GradientsOnEachInstructionSet, MatchTheReference) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    ExpectUpdateMatchesReference(Job(v1::DEVICE_CPU, {kEveryKind}, {}), 1e-4);
    ExpectUpdateMatchesReference(Job(v1::DEVICE_CPU, {kImages}, {"learner.batch_items=1"}), 2e-3);
    ExpectUpdateMatchesReference(Job(v1::DEVICE_CPU, {kVector, 2}, {"algorithm=qmix"}), 1e-4);
    ExpectUpdateMatchesReference(Job(v1::DEVICE_CPU, {kVector, 2}, {"algorithm=mappo"}), 1e-4);
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST_P(GradientsTest, StepsMatchLibTorchsAdamWithClipScheduleAndTargets) {
  for (const std::string variant : {"learner.target_step=1", "learner.target_step=0.25", "algorithm=ppo"}) {
    const Job job(GetParam(), Game(),
                  {"learner.max_gradient_norm=0.05", "learner.learning_rate_decay_updates=3",
                   "learner.adam_epsilon=1e-5", variant});
    const TrainingState start = job.Varied();
    const std::unique_ptr<Updater> updater = job.Start(start);
    constexpr int kUpdates = 9;
    job.Train(*updater, 0, kUpdates);
    reference::Learner learner(job.config, job.plan, start);
    for (int update = 0; update < kUpdates; ++update) learner.Update(job.Batch(*updater, update));

    std::vector<float> moved = AllSections(*updater);
    for (size_t i = 0; i < moved.size(); ++i) {
      moved[i] -= start.sections[i];
      learner.sections[i] -= start.sections[i];
    }
    for (int section = 0; section < kSectionCount; ++section) {
      EXPECT_LT(RelativeError(moved, learner.sections, section * job.plan.size(), job.plan.size()), 2e-3)
          << variant << ", section " << section;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, GradientsTest, testing::Values(v1::DEVICE_CPU, v1::DEVICE_CUDA), DeviceTest::Name);

}  // namespace
}  // namespace reprise
