// Tapes go through a real shard, and come back from its read-once table.
#include <algorithm>
#include <functional>
#include <random>
#include <set>
#include <utility>
#include <vector>

#include "common/process/private_folder.h"
#include "common/spec/spec.h"
#include "gtest/gtest.h"
#include "learner/update/table.h"
#include "learner/update/updater.h"
#include "replay_server/client/sampler.h"
#include "replay_server/client/tables.h"
#include "replay_server/service/server.h"
#include "tests/acting/random_game.h"
#include "tests/acting/rig.h"

namespace reprise {
namespace {

constexpr int kCopies = 2;
constexpr int kEpisodeSteps = 3;
constexpr int kCopyTag = 1000;

// Step t of copy c shows t + 1000 c, counting final observations. Its best action is t % 2, and it is paid t for
// arriving. Episodes have three steps.
Script Counter() {
  return [calls = 0](int copy, absl::Span<const int32_t>, const CopyStep& out) mutable {
    const int t = calls++ / kCopies;
    *out.observation<int32_t>() = t + kCopyTag * copy;
    out.Pay(static_cast<float>(t));
    if (t % (kEpisodeSteps + 1) == kEpisodeSteps) out.End(v1::STANDING_TERMINATED);
  };
}

// Its state is the number of steps that it has seen.
class CountingPolicy : public Policy, PolicyGroup {
 public:
  absl::Status Load(absl::Span<const float>) override { return absl::OkStatus(); }
  absl::StatusOr<std::unique_ptr<PolicyGroup>> AddGroup(int) override {
    return std::unique_ptr<PolicyGroup>(static_cast<PolicyGroup*>(new CountingPolicy));
  }

 private:
  absl::Status Observe(absl::Span<const std::vector<std::byte>>, const uint8_t*, const int32_t*) override {
    return absl::OkStatus();
  }
  absl::StatusOr<Scores> Step(int, absl::Span<const int32_t>, bool) override {
    static constexpr float kScores[] = {1000, 0, 1000, 0, 1000};
    return Scores{.actions = kScores + steps_++ % 2};
  }
  absl::Status ReadState(int, int count, float* out) const override {
    std::fill_n(out, count, static_cast<float>(steps_));
    return absl::OkStatus();
  }

  int steps_ = 0;
};

class ShardTest : public testing::Test {
 protected:
  v1::TableSpec CreateTable(const Stage& stage) {
    v1::TableSpec table = ShardTable(stage.config, stage.plan());
    table.set_name(std::to_string(tables_++));
    table.set_capacity_items(10'000);
    EXPECT_EQ(replay::CreateTable(shard_->address(), table, kTimeout), absl::OkStatus());
    return table;
  }

  v1::Report Play(Stage& stage, const v1::TableSpec& table, const std::vector<float>& weights, int steps) const {
    const auto writer = replay::Writer::Connect({.addresses = {shard_->address()}, .table = table.name()}).value();
    return Collect(stage, *writer, weights, steps).value();
  }

  std::unique_ptr<replay::Sampler> Read(const v1::TableSpec& table, int items) const {
    return replay::Sampler::Connect({.addresses = {shard_->address()}, .table = table.name(), .batch_items = items})
        .value();
  }

 private:
  const std::unique_ptr<PrivateFolder> folder_ = PrivateFolder::Create().value();
  const std::unique_ptr<replay::Server> shard_ = replay::Server::Start(folder_->SocketAddress("shard")).value();
  int tables_ = 0;
};

class TapeTest : public ShardTest {
 protected:
  void CheckTape(v1::Algorithm algorithm, WindowShape shape, int steps) {
    SCOPED_TRACE(testing::Message() << "algorithm " << algorithm << ", " << shape.history << " + " << shape.burn_in
                                    << " + " << shape.tail << " of " << shape.rows << " rows, period " << shape.period
                                    << ", " << steps << " steps");
    v1::RunConfig config =
        Configure({"model.width=1", "actor.epsilon=0", "replay.sampling=fifo", "replay.min_items=1"});
    config.set_algorithm(algorithm);
    config.mutable_actor()->set_env_copies(kCopies);
    config.mutable_replay()->set_window_rows(shape.rows - shape.history);
    config.mutable_replay()->set_burn_in_rows(shape.burn_in);
    config.mutable_replay()->set_period_rows(shape.period);
    config.mutable_learner()->set_return_steps(shape.tail);
    config.mutable_ppo()->set_rollout_rows(shape.period);
    const auto stage = ScriptedStage(config, SingleAgentSpec(2, v1::DATA_TYPE_INT32, {1}), Counter());
    stage->performers[Performer::kTrained].policy = std::make_unique<CountingPolicy>();
    stage->config.mutable_model()->set_stacked_frames(shape.history + 1);  // A real model would want pixels.

    const v1::TableSpec table = CreateTable(*stage);
    const v1::Report report = Play(*stage, table, {}, steps);
    ASSERT_EQ(report.episodes_size(), steps / (kEpisodeSteps + 1) * kCopies);
    for (int i = 0; i < report.episodes_size(); ++i) {
      const int last = i / kCopies * (kEpisodeSteps + 1) + kEpisodeSteps;
      EXPECT_EQ(report.episodes(i).steps(), kEpisodeSteps);
      EXPECT_EQ(report.episodes(i).total_reward(), 3 * last - 3);
    }
    const auto sampler = Read(table, 1);
    std::set<int> in_a_loss;
    for (int64_t i = 0; i < report.items(); ++i) {
      CheckItem(sampler->Next(kTimeout).value().memory.get(), replay::BatchLayout::Of(table, 1), shape, steps,
                in_a_loss);
    }
    std::set<int> transitions;
    for (int t = 0; t + 1 < steps; ++t) {
      if (t % (kEpisodeSteps + 1) != kEpisodeSteps) transitions.insert({t, t + kCopyTag});
    }
    EXPECT_EQ(in_a_loss, transitions);
  }

  static void CheckItem(const std::byte* memory, const replay::BatchLayout& layout, WindowShape shape, int steps,
                        std::set<int>& in_a_loss) {
    const auto bytes = [&](int column) {
      return reinterpret_cast<const uint8_t*>(memory + layout.row_columns[column]);
    };
    const auto ints = [&](int column) { return reinterpret_cast<const int32_t*>(bytes(column)); };
    const int32_t* seen = ints(kObservationColumn);
    const int loss_begin = shape.history + shape.burn_in;
    ASSERT_TRUE(bytes(kPresentColumn)[loss_begin]);
    const int start = seen[loss_begin] % kCopyTag - loss_begin;
    EXPECT_EQ(*reinterpret_cast<const float*>(memory + layout.item_columns[0]), std::max(0, start + shape.history));
    for (int row = 0, t = start; row < shape.rows; ++row, ++t) {
      ASSERT_EQ(bytes(kPresentColumn)[row], t >= 0 && t < steps);
      if (!bytes(kPresentColumn)[row]) continue;
      const int phase = t % (kEpisodeSteps + 1);
      const int cut = t + 1 == steps ? v1::STANDING_TRUNCATED : v1::STANDING_RUNNING;
      EXPECT_EQ(seen[row], seen[loss_begin] + row - loss_begin);
      EXPECT_EQ(bytes(kFirstColumn)[row], phase == 0);
      EXPECT_EQ(ints(kPreviousActionColumn)[row], phase == 0 ? kNoAction : (t - 1) % 2);
      ASSERT_EQ(bytes(kStandingColumn)[row], phase == kEpisodeSteps ? v1::STANDING_TERMINATED : cut);
      if (bytes(kStandingColumn)[row] != v1::STANDING_RUNNING) continue;
      EXPECT_EQ(ints(kActionColumn)[row], t % 2);
      EXPECT_EQ(reinterpret_cast<const float*>(bytes(kRewardColumn))[row], t + 1);
      if (row >= loss_begin && row + shape.tail < shape.rows) in_a_loss.insert(seen[row]);
    }
  }
};

TEST_F(TapeTest, EveryStepIsStoredRightAndIsInSomeLoss) {
  CheckTape(v1::ALGORITHM_R2D2, {.rows = 2, .period = 1}, 9);
  CheckTape(v1::ALGORITHM_R2D2, {.burn_in = 4, .rows = 24, .period = 8}, 2);
  CheckTape(v1::ALGORITHM_R2D2, {.burn_in = 4, .rows = 24, .period = 8}, 0);
  std::mt19937 random(1);
  const auto up_to = [&](int most) { return static_cast<int>(random() % (most + 1)); };
  for (int i = 0; i < 80; ++i) {
    WindowShape shape{.history = up_to(3), .burn_in = up_to(9), .period = 1 + up_to(6)};
    shape.rows = shape.history + shape.burn_in + shape.period + 1 + up_to(7);
    CheckTape(v1::ALGORITHM_R2D2, shape, up_to(50));
    if (i % 4 != 0) continue;
    shape.tail += up_to(shape.loss_rows() - shape.period);
    CheckTape(v1::ALGORITHM_DQN, shape, up_to(50));
    CheckTape(v1::ALGORITHM_PPO,
              {.history = shape.history, .rows = shape.history + shape.period + 1, .period = shape.period}, up_to(50));
  }
}

// With the weights that played, the learner must find the same probabilities.
class RatioTest : public ShardTest {
 protected:
  void ExpectRatioOfOne(const v1::EnvironmentSpec& spec, std::vector<std::string> settings = {}) {
    settings.insert(settings.begin(),
                    {"algorithm=ppo", "actor.env_copies=4", "ppo.rollout_rows=6", "ppo.sequence_rows=3",
                     "ppo.batch_rollouts=8", "ppo.epochs=2", "ppo.clip=1e-4", "ppo.max_lag_updates=100",
                     "learner.learning_rate=0", "learner.device=cpu", "model.width=16"});
    constexpr int kSteps = 60;
    const auto stage = ScriptedStage(Configure(settings), spec, RandomGame(spec, 4, kSteps, 1));
    const ModelPlan& plan = stage->plan();
    const v1::TableSpec table = CreateTable(*stage);
    const int64_t batches = Play(*stage, table, OpinionatedWeights(plan, 1), kSteps).items() / 8;
    ASSERT_GE(batches, 5);
    const auto same = Updater::Create(stage->config, plan, {.sections = OpinionatedWeights(plan, 1)}).value();
    const auto other = Updater::Create(stage->config, plan, {.sections = OpinionatedWeights(plan, 2)}).value();
    const auto sampler = Read(table, 8);
    for (int64_t i = 0; i < batches; ++i) {
      const replay::Batch batch = sampler->Next(kTimeout).value();
      const auto figures = Update(*same, batch);
      EXPECT_NEAR(figures.at("learner/divergence"), 0, 1e-7) << i;
      EXPECT_EQ(figures.at("learner/clipped_share"), 0) << i;
      EXPECT_EQ(figures.at("learner/stale_share"), 0) << i;
      EXPECT_GT(Update(*other, batch).at("learner/divergence"), 1e-3) << i;
    }
  }

  static std::map<std::string_view, double> Update(Updater& updater, const replay::Batch& batch) {
    EXPECT_EQ(updater.Submit(batch.memory), absl::OkStatus());
    const UpdateResult result = updater.Collect().value();
    EXPECT_TRUE(result.finite);
    return result.figures;
  }
};

v1::ActionSpec Choices(const std::vector<int32_t>& counts) {
  v1::ActionSpec actions;
  actions.mutable_choices()->Add(counts.begin(), counts.end());
  return actions;
}

v1::ActionSpec Quantities() {
  v1::ActionSpec actions;
  for (const float low : {-0.1F, 2.0F, -INFINITY}) {
    actions.add_lows(low);
    actions.add_highs(3);
  }
  return actions;
}

v1::EnvironmentSpec WithActions(v1::EnvironmentSpec spec, const v1::ActionSpec& actions) {
  spec.clear_action_count();
  *spec.mutable_actions() = actions;
  return spec;
}

TEST_F(RatioTest, OneAgent) {
  for (const char* core : {"model.core=gru", "model.core=lstm", "model.core=none"}) {
    ExpectRatioOfOne(RandomGame::Spec(1, false), {core});
  }
}

TEST_F(RatioTest, SeveralChoices) { ExpectRatioOfOne(WithActions(RandomGame::Spec(1, false), Choices({2, 3}))); }

TEST_F(RatioTest, Quantities) {
  ExpectRatioOfOne(WithActions(RandomGame::Spec(1, false), Quantities()));
  ExpectRatioOfOne(WithActions(RandomGame::Spec(3, false), Quantities()), {"algorithm=mappo"});
}

TEST_F(RatioTest, SeveralAgents) {
  for (const char* sharing : {"agents.sharing=by_type", "agents.sharing=separate"}) {
    ExpectRatioOfOne(RandomGame::Spec(3, false), {sharing});
    ExpectRatioOfOne(RandomGame::Spec(3, false), {sharing, "algorithm=mappo"});
  }
}

TEST_F(RatioTest, Turns) {
  for (const char* sharing : {"agents.sharing=by_type", "agents.sharing=separate"}) {
    ExpectRatioOfOne(RandomGame::Spec(3, true), {sharing});
  }
}

TEST_F(RatioTest, AgentsThatDiffer) {
  for (const bool turn_based : {false, true}) {
    v1::EnvironmentSpec spec = RandomGame::Spec(4, turn_based);
    *spec.add_observations()->mutable_tensor() = MakeTensorSpec("position", v1::DATA_TYPE_FLOAT32, {2});
    for (const char* name : {"walker_0", "driver", "walker_1", "talker"}) spec.add_agents()->set_name(name);
    *spec.mutable_agents(1)->mutable_actions() = Quantities();
    *spec.mutable_agents(3)->mutable_actions() = Choices({3, 5});
    spec.mutable_agents(3)->add_observations(1);
    ExpectRatioOfOne(spec);
  }
}

TEST_F(RatioTest, StackedFrames) {
  for (const int agents : {1, 2}) {
    v1::EnvironmentSpec spec = RandomGame::Spec(agents, false);
    *spec.add_observations()->mutable_tensor() = MakeTensorSpec("screen", v1::DATA_TYPE_UINT8, {40, 40});
    ExpectRatioOfOne(spec, {"model.stacked_frames=3", "agents.sharing=separate"});
  }
}

}  // namespace
}  // namespace reprise
