// Tapes go through a real shard, and come back from its read-once table.
#include "actor/acting/tape.h"

#include <cstring>
#include <random>
#include <set>
#include <utility>
#include <vector>

#include "actor/acting/player.h"
#include "common/process/private_folder.h"
#include "common/spec/spec.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "learner/update/table.h"
#include "replay_server/client/sampler.h"
#include "replay_server/client/tables.h"
#include "replay_server/service/server.h"

namespace reprise {
namespace {

constexpr absl::Duration kTimeout = absl::Seconds(30);
constexpr int kCopies = 2;
constexpr int kEpisodeSteps = 3;
constexpr int kCopyTag = 1000;

// Step t of copy c shows t + 1000 c, counting final observations. Its best action is t % 2, and it is paid t for
// arriving. Episodes have three steps.
Timestep StepAt(int t) {
  const int phase = t % (kEpisodeSteps + 1);
  const int32_t seen[kCopies] = {t, t + kCopyTag};
  Timestep step{.observations = {std::vector<std::byte>(sizeof(seen))},
                .legal = {1, 1, 1, 1},
                .present = {1, 1},
                .standing = std::vector<uint8_t>(
                    kCopies, phase == kEpisodeSteps ? v1::STANDING_TERMINATED : v1::STANDING_RUNNING),
                .reward = std::vector(kCopies, phase == 0 ? 0 : static_cast<float>(t))};
  std::memcpy(step.observations[0].data(), seen, sizeof(seen));
  return step;
}

// Its state is the number of steps that it has seen.
class CountingPolicy : public PolicyGroup {
 public:
  absl::StatusOr<const float*> Step(absl::Span<const std::vector<std::byte>>, const uint8_t*, const int32_t*) override {
    static constexpr float kScores[] = {1, 0, 1, 0, 1};
    return kScores + steps_++ % 2;
  }
  absl::Status ReadState(float* out) const override {
    std::fill_n(out, kCopies, static_cast<float>(steps_));
    return absl::OkStatus();
  }

 private:
  int steps_ = 0;
};

class TapeTest : public testing::Test {
 protected:
  void CheckTape(WindowShape shape, int steps) {
    v1::RunConfig config;
    config.mutable_model()->set_core(v1::CORE_GRU);
    config.mutable_model()->set_width(1);
    config.mutable_replay()->set_sampling(v1::SAMPLING_FIFO);
    config.mutable_replay()->set_window_rows(shape.rows);
    config.mutable_replay()->set_min_items(1);
    v1::EnvironmentSpec spec;
    spec.set_agent_count(1);
    spec.set_action_count(2);
    *spec.add_observations()->mutable_tensor() = MakeTensorSpec("t", v1::DATA_TYPE_INT32);
    v1::TableSpec table = ShardTable(config, ModelPlan::Create(config.model(), spec).value());
    table.set_name(std::to_string(tables_++));
    ASSERT_EQ(replay::CreateTable(shard_->address(), table, kTimeout), absl::OkStatus());

    const int64_t items = Play(table, spec, shape, steps);
    const auto sampler =
        replay::Sampler::Connect({.addresses = {shard_->address()}, .table = table.name(), .batch_items = 1}).value();
    std::set<int> in_a_loss;
    for (int64_t i = 0; i < items; ++i) {
      CheckItem(sampler->Next(kTimeout).value().memory.get(), replay::BatchLayout::Of(table, 1), shape, steps,
                in_a_loss);
    }
    std::set<int> transitions;
    for (int t = 0; t + 1 < steps; ++t) {
      if (t % (kEpisodeSteps + 1) != kEpisodeSteps) transitions.insert({t, t + kCopyTag});
    }
    EXPECT_EQ(in_a_loss, transitions);
  }

  int64_t Play(const v1::TableSpec& table, const v1::EnvironmentSpec& spec, WindowShape shape, int steps) const {
    const auto writer = replay::Writer::Connect({.addresses = {shard_->address()}, .table = table.name()}).value();
    Player player(spec, std::make_unique<CountingPolicy>(), {0, 0}, /*seed=*/0);
    Tape tape(*writer, spec, shape, kCopies, /*state_width=*/1);
    absl::Status status;
    for (int t = 0; t < steps; ++t) {
      const Timestep step = StepAt(t);
      player.Observe(step, [t](int, const v1::Episode& episode) {
        EXPECT_EQ(episode.steps(), kEpisodeSteps);
        EXPECT_EQ(episode.total_reward(), 3 * t - 3);
      });
      status.Update(tape.Reward(step.reward));
      if (float* state = tape.StateToFill()) status.Update(player.policy().ReadState(state));
      status.Update(player.Choose(step));
      tape.Write(step, player.first(), player.previous_actions(), player.actions());
    }
    status.Update(tape.Close());
    status.Update(writer->Flush(kTimeout));
    EXPECT_EQ(status, absl::OkStatus());
    return tape.TakeItemCount();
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
      EXPECT_EQ(ints(kPreviousActionColumn)[row], phase == 0 ? -1 : (t - 1) % 2);
      ASSERT_EQ(bytes(kStandingColumn)[row], phase == kEpisodeSteps ? v1::STANDING_TERMINATED : cut);
      if (bytes(kStandingColumn)[row] != v1::STANDING_RUNNING) continue;
      EXPECT_EQ(ints(kActionColumn)[row], t % 2);
      EXPECT_EQ(reinterpret_cast<const float*>(bytes(kRewardColumn))[row], t + 1);
      if (row >= loss_begin && row + 1 < shape.rows) in_a_loss.insert(seen[row]);
    }
  }

  const std::unique_ptr<PrivateFolder> folder_ = PrivateFolder::Create().value();
  const std::unique_ptr<replay::Server> shard_ = replay::Server::Start(folder_->SocketAddress("shard")).value();
  int tables_ = 0;
};

TEST_F(TapeTest, EveryStepIsStoredRightAndIsInSomeLoss) {
  CheckTape({.rows = 2, .period = 1}, 9);
  CheckTape({.burn_in = 4, .rows = 24, .period = 8}, 2);
  CheckTape({.burn_in = 4, .rows = 24, .period = 8}, 0);
  std::mt19937 random(1);
  const auto up_to = [&](int most) { return static_cast<int>(random() % (most + 1)); };
  for (int i = 0; i < 80; ++i) {
    WindowShape shape{.history = up_to(3), .burn_in = up_to(9), .period = 1 + up_to(6)};
    shape.rows = shape.history + shape.burn_in + shape.period + 1 + up_to(7);
    const int steps = up_to(50);
    SCOPED_TRACE(testing::Message() << shape.history << " + " << shape.burn_in << " of " << shape.rows
                                    << " rows, period " << shape.period << ", " << steps << " steps");
    CheckTape(shape, steps);
  }
}

}  // namespace
}  // namespace reprise
