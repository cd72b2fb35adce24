// What an actor writes, beside what its environments did.
#include <functional>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "common/config/config.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/acting/random_game.h"
#include "tests/acting/rig.h"
#include "tests/scratch.h"

namespace reprise {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Stream = MemoryWriter::Stream;

constexpr int kRunning = v1::STANDING_RUNNING;
constexpr int kTerminated = v1::STANDING_TERMINATED;

// One slot of one stream.
struct StoredSeat {
  int agent = -1;
  std::vector<Move> moves;
  // Over all its rows.
  float rewards = 0;
};

std::vector<StoredSeat> ReadSeats(const MemoryWriter& writer, const TapeLayout& layout) {
  std::vector<StoredSeat> seats;
  for (const Stream& stream : writer.streams) {
    for (int slot = 0; slot < layout.slots; ++slot) {
      StoredSeat& seat = seats.emplace_back();
      for (int64_t at = slot; at < stream.rows * layout.slots; at += layout.slots) {
        seat.rewards += stream.Get<float>(kRewardColumn, at);
        if (!stream.Get<bool>(kPresentColumn, at)) continue;
        const int agent = layout.agent == TapeLayout::kNone ? 0 : stream.Get<int32_t>(layout.agent, at);
        EXPECT_TRUE(seat.moves.empty() || seat.agent == agent);
        seat.agent = agent;
        seat.moves.push_back({.seen = stream.Get<float>(kObservationColumn, at),
                              .first = stream.Get<bool>(kFirstColumn, at),
                              .standing = stream.Get<uint8_t>(kStandingColumn, at),
                              .previous_action = stream.Get<int32_t>(kPreviousActionColumn, at),
                              .action = stream.Acts(at) ? stream.Get<int32_t>(kActionColumn, at) : 0,
                              .reward = stream.Acts(at) ? stream.Get<float>(kRewardColumn, at) : 0});
      }
    }
  }
  return seats;
}

TEST(Recorder, AWinPaysBothLastMovesAndAPlayerMayMoveTwice) {
  // Player 0 moves, player 1 moves twice and pays player 0 a half, and player 0 wins.
  constexpr int kMovers[] = {0, 1, 1, 0};
  int t = 0;
  const auto stage = ScriptedStage(Configure({"actor.env_copies=1", "actor.epsilon=0"}), RandomGame::Spec(2, true),
                                   [&](int, absl::Span<const int32_t>, const CopyStep& out) {
                                     std::fill_n(out.observation<float>(), 2, t);
                                     std::ranges::fill(out.legal(), 0);
                                     if (t < 4) {
                                       out.Wait(1 - kMovers[t]);
                                       out.legal()[4 * kMovers[t] + t] = 1;
                                       out.Pay(t == 2 ? 0.5 : 0, 0);
                                     } else {
                                       std::ranges::fill(out.standings(), kTerminated);
                                       out.Pay(1, 0);
                                       out.Pay(-1, 1);
                                     }
                                     ++t;
                                   });
  MemoryWriter writer(*stage);
  const v1::Report report = Collect(*stage, writer, stage->plan().layout.InitialValues(0), 5).value();
  const std::vector<StoredSeat> seats = ReadSeats(writer, stage->plan().tape);
  ASSERT_EQ(seats.size(), 2);
  EXPECT_THAT(seats[0].moves, ElementsAre(Move{0, true, kRunning, kNoAction, 0, 0.5}, Move{3, false, kRunning, 0, 3, 1},
                                          Move{4, false, kTerminated, 3}));
  EXPECT_THAT(seats[1].moves, ElementsAre(Move{1, true, kRunning, kNoAction, 1, 0}, Move{2, false, kRunning, 1, 2, -1},
                                          Move{4, false, kTerminated, 2}));
  ASSERT_EQ(report.episodes_size(), 1);
  EXPECT_THAT(report.episodes(0).agent_returns(), ElementsAre(1.5, -1));
  EXPECT_EQ(report.env_steps(), 4);
}

void ExpectEveryMoveInALoss(const MemoryWriter& writer, const Stage& stage) {
  const WindowShape shape = WindowShape::Of(stage.config);
  const int slots = stage.plan().tape.slots;
  for (const Stream& stream : writer.streams) {
    std::vector<int> losses(stream.rows);
    for (const MemoryWriter::Item& item : stream.items) {
      for (int row = shape.burn_in; row < shape.rows - shape.tail; ++row) ++losses.at(item.first_row + row);
    }
    for (int64_t at = 0; at < stream.rows * slots; ++at) {
      if (!stream.Acts(at)) continue;
      ASSERT_GE(losses[at / slots], 1);
      ASSERT_TRUE(shape.period < shape.loss_rows() || losses[at / slots] == 1);
    }
  }
}

TEST(Recorder, EverySeatsTapeHoldsItsOwnMovesAndAllThatItWasPaid) {
  const std::vector<std::vector<std::string>> variants = {
      {"replay.window_rows=7", "replay.burn_in_rows=2", "replay.period_rows=3"},
      {"algorithm=dqn", "learner.return_steps=3"},
      {"algorithm=ppo", "ppo.rollout_rows=5"},
      {"agents.sharing=separate"}};
  constexpr int kCopies = 3;
  for (int seed = 0; seed < 96; ++seed) {
    SCOPED_TRACE(seed);
    const v1::EnvironmentSpec spec = RandomGame::Spec(1 + seed / 8 % 4, seed / 4 % 2 == 1);
    v1::RunConfig config = Configure(variants[seed % 4]);
    config.mutable_actor()->set_env_copies(kCopies);
    const int steps = 20 + seed;
    RandomGame game(spec, kCopies, steps, seed);
    const auto stage = ScriptedStage(config, spec, std::ref(game));
    MemoryWriter writer(*stage);
    const v1::Report report = Collect(*stage, writer, stage->plan().layout.InitialValues(seed), steps).value();
    ExpectEveryMoveInALoss(writer, *stage);

    std::map<float, StoredSeat> stored;
    for (const StoredSeat& seat : ReadSeats(writer, stage->plan().tape)) stored[seat.moves.at(0).seen] = seat;
    ASSERT_EQ(stored.size(), kCopies * spec.agent_count());
    for (int agent = 0; agent < spec.agent_count(); ++agent) {
      double unreported = 0;
      for (const std::vector<RandomGame::Seat>& table : game.seats) {
        const StoredSeat& seat = stored.at(table[agent].moves[0].seen);
        ASSERT_EQ(seat.agent, agent);
        ASSERT_EQ(seat.moves, table[agent].moves);
        ASSERT_EQ(seat.rewards, table[agent].paid);
        unreported += table[agent].paid;
      }
      for (const v1::Episode& episode : report.episodes()) {
        unreported -= spec.agent_count() == 1 ? episode.total_reward() : episode.agent_returns(agent);
      }
      EXPECT_EQ(unreported, 0);
    }
  }
}

// The reference is a lone agent with the same weights, which is shown nothing but the seat's rows.
TEST(Recorder, ASeatsMemoryMovesOnlyOnItsOwnTurns) {
  const v1::RunConfig config = Configure({"actor.env_copies=2", "agents.id_input=false", "model.core=lstm",
                                          "replay.window_rows=2", "replay.burn_in_rows=0", "replay.period_rows=1"});
  const ModelPlan lone = ModelPlan::Create(config, RandomGame::Spec(1, false)).value();
  const std::vector<float> weights = lone.layout.InitialValues(1);
  const auto policy = Policy::Create(lone, v1::DEVICE_CPU).value();
  ASSERT_EQ(policy->Load(weights), absl::OkStatus());
  const int64_t width = lone.StateWidth();
  for (const bool turn_based : {true, false}) {
    const v1::EnvironmentSpec spec = RandomGame::Spec(3, turn_based);
    const auto stage = ScriptedStage(config, spec, RandomGame(spec, 2, 200, 1));
    MemoryWriter writer(*stage);
    ASSERT_EQ(Collect(*stage, writer, weights, 200).status(), absl::OkStatus());
    const int slots = stage->plan().tape.slots;
    int compared = 0;
    for (const Stream& stream : writer.streams) {
      for (int slot = 0; slot < slots; ++slot) {
        const auto memory = policy->AddGroup(1).value();
        std::vector<float> state(width);
        for (const MemoryWriter::Item& item : stream.items) {
          const int64_t at = item.first_row * slots + slot;
          if (!stream.Acts(at)) continue;
          const auto first = stream.Get<uint8_t>(kFirstColumn, at);
          for (int i = 0; i < width && first == 0; ++i, ++compared) {
            ASSERT_NEAR(item.state[slot * width + i], state[i], 1e-5);
          }
          const auto previous = stream.Get<int32_t>(kPreviousActionColumn, at);
          const std::byte* seen = &stream.columns[kObservationColumn][at * sizeof(float)];
          const std::vector<std::vector<std::byte>> observations = {{seen, seen + sizeof(float)}};
          ASSERT_EQ(memory->Observe(observations, &first, &previous), absl::OkStatus());
          ASSERT_EQ(memory->Step(0, {0}, /*with_values=*/false).status(), absl::OkStatus());
          ASSERT_EQ(memory->ReadState(0, 1, state.data()), absl::OkStatus());
        }
      }
    }
    EXPECT_GT(compared, 100 * width);
  }
}

TEST(Recorder, DqnsTransitionsNeverCrossAReset) {
  using Pairs = std::multiset<std::pair<int, int>>;
  for (const auto& [n, episode] : {std::pair{1, Pairs{{0, 1}, {1, 2}, {2, 3}}}, {3, Pairs{{0, 3}, {1, 3}, {2, 3}}}}) {
    for (const bool is_cut : {false, true}) {
      int count = 0;
      const auto stage =
          ScriptedStage(Configure({"algorithm=dqn", "actor.env_copies=1", "learner.return_steps=" + std::to_string(n),
                                   is_cut ? "env.max_episode_steps=3" : "env.max_episode_steps=0"}),
                        RandomGame::Spec(1, false), [&](int, absl::Span<const int32_t> actions, const CopyStep& out) {
                          count = actions.empty() ? 0 : count + 1;
                          *out.observation<float>() = static_cast<float>(count);
                          if (count == 3 && !is_cut) out.End(v1::STANDING_TERMINATED);
                        });
      MemoryWriter writer(*stage);
      ASSERT_EQ(Collect(*stage, writer, stage->plan().layout.InitialValues(0), 8).status(), absl::OkStatus());
      const Stream& stream = writer.streams.at(0);
      Pairs transitions;
      for (const MemoryWriter::Item& item : stream.items) {
        int64_t last = item.first_row;
        while (last < item.first_row + n && stream.Acts(last)) ++last;
        transitions.emplace(stream.Get<float>(kObservationColumn, item.first_row),
                            stream.Get<float>(kObservationColumn, last));
        if (stream.Acts(last)) continue;
        EXPECT_EQ(stream.Get<uint8_t>(kStandingColumn, last), is_cut ? v1::STANDING_TRUNCATED : kTerminated);
      }
      Pairs twice = episode;
      twice.insert(episode.begin(), episode.end());
      EXPECT_EQ(transitions, twice);
    }
  }
}

// The error that ends a few steps of one agent, which has the same mask at each.
absl::Status PlayWith(const std::string& algorithm, const std::vector<float>& scores, uint8_t legal) {
  const auto stage = ScriptedStage(
      Configure({algorithm}), RandomGame::Spec(1, false),
      [&](int, absl::Span<const int32_t>, const CopyStep& out) { std::ranges::fill(out.legal(), legal); });
  MemoryWriter writer(*stage);
  return Collect(*stage, writer, FixedScores(stage->plan(), scores), 3).status();
}

TEST(Collector, RefusesNanScoresAndAnEmptyMask) {
  for (const char* algorithm : {"algorithm=r2d2", "algorithm=dqn", "algorithm=ppo"}) {
    EXPECT_EQ(PlayWith(algorithm, {1e30, -1e30}, 1), absl::OkStatus());
    EXPECT_THAT(PlayWith(algorithm, {0, NAN}, 1).message(), HasSubstr("NaN"));
    EXPECT_THAT(PlayWith(algorithm, {0, 1}, 0).message(),
                AllOf(HasSubstr("'scripted'"), HasSubstr("agent 0"), HasSubstr("step 0")));
  }
}

using CollectorTest = ScratchTest;

TEST_F(CollectorTest, FollowsRl4jsEpsilonAndReportsItsValues) {
  const auto file = Put("rl4j.json", R"({"updateStart": 10, "minEpsilon": 0.1, "epsilonNbStep": 100})");
  const v1::RunConfig config = LoadConfig({}, file, {"env.name=scripted", "model.precision=fp32"}).value();
  // Episodes have one step, and action 1 is not legal.
  const auto stage = ScriptedStage(config, RandomGame::Spec(1, false),
                                   [](int, absl::Span<const int32_t> actions, const CopyStep& out) {
                                     out.legal()[1] = 0;
                                     if (!actions.empty()) out.End(v1::STANDING_TERMINATED);
                                   });
  MemoryWriter writer(*stage);
  const v1::Report report = Collect(*stage, writer, FixedScores(stage->plan(), {1, 9, 2, 0}), 300).value();
  ASSERT_EQ(report.episodes_size(), 150);
  for (int step = 0; step < 150; ++step) {
    EXPECT_NEAR(report.episodes(step).values().epsilon(), std::clamp(1 - (step - 10) / 100.0, 0.1, 1.0), 1e-6) << step;
    EXPECT_EQ(report.episodes(step).values().first_q(), 2);
    EXPECT_EQ(report.episodes(step).values().mean_q(), 2);
  }
}

// The actions that each agent is stored as having taken.
std::map<int, std::vector<int32_t>> StoredActions(const v1::RunConfig& config, const std::vector<float>& scores,
                                                  int steps) {
  const auto stage = BuiltinStage(config);
  MemoryWriter writer(*stage);
  EXPECT_EQ(Collect(*stage, writer, FixedScores(stage->plan(), scores), steps).status(), absl::OkStatus());
  std::map<int, std::vector<int32_t>> actions;
  for (const StoredSeat& seat : ReadSeats(writer, stage->plan().tape)) {
    if (seat.moves.empty()) EXPECT_EQ(seat.rewards, 0);
    for (const Move& move : seat.moves) {
      std::vector<int32_t>& own = actions[seat.agent];
      if (move.standing == kRunning) own.push_back(move.action);
    }
  }
  return actions;
}

TEST_F(CollectorTest, FixedPoliciesPlayAndWriteNothing) {
  using Actions = std::map<int, std::vector<int32_t>>;
  const std::vector<std::string> game = {"env.name=tictactoe", "actor.env_copies=1", "actor.epsilon=0"};
  const auto with = [&](std::vector<std::string> settings) {
    settings.insert(settings.begin(), game.begin(), game.end());
    return Configure(settings);
  };
  const v1::RunConfig other = with({"model.width=5", "model.core=lstm"});
  const ModelPlan plan = BuiltinStage(other)->plan();
  SaveRun(Path("frozen"), other, plan, FixedScores(plan, {1, 0, 0, 0, 0, 0, 2, 4, 3}));
  // The frozen side likes cells 7, 8, 6 and 0, and the trained one 8, 7, 6, 0 and 1.
  const std::vector<float> own = {2, 1, 0, 0, 0, 0, 3, 4, 5};
  EXPECT_EQ(StoredActions(with({"agents.policies.player_1=" + Path("frozen").string()}), own, 7),
            (Actions{{0, {8, 6, 1}}}));
  EXPECT_EQ(StoredActions(with({"agents.policies.player_0=" + Path("frozen").string()}), own, 6),
            (Actions{{1, {8, 0}}}));
  EXPECT_EQ(StoredActions(with({"env.name=two_step", "agents.policies.agent_0=random"}), {0, 1}, 6),
            (Actions{{1, {1, 1, 1, 1}}}));
}

TEST(Collector, AgainstAnOpponentOnlyOneSeatIsWritten) {
  for (const auto& [past, random, seats] : {std::tuple{0, 0, 2}, {1, 0, 1}, {0, 1, 1}}) {
    for (const bool turn_based : {true, false}) {
      v1::RunConfig config = Configure({"actor.env_copies=1", "agents.self_play=on"});
      config.mutable_agents()->set_past_share(past);
      config.mutable_agents()->set_random_share(random);
      // Both are paid 1 at the end of each episode of two steps.
      int t = 0;
      const auto stage = ScriptedStage(config, RandomGame::Spec(2, turn_based),
                                       [&](int, absl::Span<const int32_t>, const CopyStep& out) {
                                         const int phase = t++ % 3;
                                         if (phase < 2 && turn_based) out.Wait(phase);
                                         if (phase < 2) return;
                                         std::ranges::fill(out.standings(), kTerminated);
                                         std::ranges::fill(out.rewards(), 1);
                                       });
      MemoryWriter writer(*stage);
      ASSERT_EQ(Collect(*stage, writer, stage->plan().layout.InitialValues(0), 600).status(), absl::OkStatus());
      const std::vector<StoredSeat> stored = ReadSeats(writer, stage->plan().tape);
      EXPECT_EQ(stored[0].rewards + stored[1].rewards, 200 * seats);
      for (const StoredSeat& seat : stored) {
        EXPECT_NEAR(seat.rewards, 100 * seats, 25);
        EXPECT_EQ(std::ranges::count(seat.moves, true, &Move::first), seat.rewards);
        EXPECT_EQ(seat.moves.size(), seat.rewards * (turn_based ? 2 : 3));
      }
    }
  }
}

}  // namespace
}  // namespace reprise
