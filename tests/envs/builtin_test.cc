#include <algorithm>
#include <functional>
#include <numeric>
#include <random>

#include "absl/strings/str_format.h"
#include "common/spec/spec.h"
#include "tests/envs/support.h"

namespace reprise {
namespace {

using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::Pair;
using ::testing::Pointwise;

// Takes the episode so far.
using Player = std::function<int32_t(const std::vector<Timestep>&)>;

double MeanReturn(const PoolOptions& options, int episodes, const Player& player) {
  const auto pool = Open(options);
  double total = 0;
  for (int episode = 0; episode < episodes; ++episode) {
    std::vector<Timestep> history = {*Await(*pool).step};
    while (history.back().standing[0] == v1::STANDING_RUNNING) {
      history.push_back(Step(*pool, {player(history)}));
      total += history.back().reward[0];
    }
    pool->Act(0, {0});
  }
  return total / episodes;
}

int32_t Balance(const std::vector<Timestep>& history) {
  const std::vector<float> state = Values<float>(history.back());
  return 0.1 * state[0] + 0.3 * state[1] + 3 * state[2] + state[3] > 0 ? 1 : 0;
}

TEST(CartPole, MatchesGymnasiumStepByStep) {
  constexpr int kCopies = 32;
  const auto full = Open(Options("cartpole", kCopies));
  const auto stateless = Open(Options("stateless_cartpole", kCopies));
  Timestep ours = *Await(*full).step;
  std::string starts;
  for (const float value : Values<float>(ours)) absl::StrAppendFormat(&starts, "items { real: %.17g } ", value);
  const auto real = Open(Options(Fixture("cartpole_from"), kCopies, Argument("starts", "list { " + starts + "}")));
  Await(*stateless);
  Await(*real);

  // Half fall at random. The others are balanced, leaning so that they run off the track.
  std::mt19937 random(1);
  std::vector<bool> ended(kCopies);
  int off_the_track = 0;
  while (std::ranges::count(ended, false) > 0) {
    std::vector<int32_t> actions;
    for (int copy = 0; copy < kCopies; ++copy) {
      const std::vector<float> state = Values<float>(ours);
      const bool lean = 3 * (state[4 * copy + 2] - 0.15) + state[4 * copy + 3] > 0;
      actions.push_back(static_cast<int32_t>(copy % 2 == 0 ? random() % 2 : lean));
    }
    ours = Step(*full, actions);
    const Timestep theirs = Step(*real, actions);
    const Timestep partial = Step(*stateless, actions);
    const std::vector<float> states = Values<float>(ours);
    const std::vector<float> expected = Values<float>(theirs);
    const std::vector<float> shown = Values<float>(partial);
    for (int copy = 0; copy < kCopies; ++copy) {
      if (ended[copy]) continue;
      const auto state = absl::MakeSpan(states).subspan(4 * copy, 4);
      ASSERT_THAT(state, Pointwise(FloatNear(1e-5), absl::MakeSpan(expected).subspan(4 * copy, 4)));
      ASSERT_THAT(absl::MakeSpan(shown).subspan(2 * copy, 2), ElementsAre(state[0], state[2]));
      for (const Timestep* step : {&std::as_const(ours), &partial}) {
        ASSERT_EQ(step->reward[copy], theirs.reward[copy]);
        ASSERT_EQ(step->standing[copy], theirs.standing[copy]);
      }
      ended[copy] = ours.standing[copy] != v1::STANDING_RUNNING;
      if (std::abs(state[0]) > 2.4) ++off_the_track;
    }
  }
  EXPECT_GT(off_the_track, 0);
}

TEST(CartPole, IsTruncatedAtFiveHundredAsInGymnasium) {
  for (const char* name : {"cartpole", "gymnasium:CartPole-v1"}) {
    const auto pool = Open(Options(name));
    Timestep step = *Await(*pool).step;
    int steps = 0;
    for (; step.standing[0] == v1::STANDING_RUNNING; ++steps) step = Step(*pool, {Balance({step})});
    EXPECT_EQ(steps, 500) << name;
    EXPECT_EQ(step.standing[0], v1::STANDING_TRUNCATED) << name;
  }
}

TEST(MemoryChain, PaysOnlyForRemembering) {
  const auto answer_from = [](size_t seen) {
    return [seen](const std::vector<Timestep>& history) {
      EXPECT_EQ(history.back().legal[1], history.size() == 30);
      return history.size() == 30 && Values<float>(history[seen])[0] > 0 ? 1 : 0;
    };
  };
  EXPECT_EQ(MeanReturn(Options("memory_chain"), 50, answer_from(0)), 1);
  EXPECT_NEAR(MeanReturn(Options("memory_chain"), 400, answer_from(1)), 0, 0.2);
}

TEST(MemoryChain, ReportsSuccessAlsoWhenCut) {
  const auto whole = Open(Options("memory_chain", 1, Argument("length", "integer: 1") + "max_episode_steps: 1"));
  const Timestep won = Step(*whole, {Values<float>(*Await(*whole).step)[0] > 0 ? 1 : 0});
  EXPECT_EQ(won.standing[0], v1::STANDING_TERMINATED) << "an end at the limit is still an end";
  EXPECT_THAT(Infos(won), ElementsAre(Pair("success", 1)));

  const auto cut = Open(Options("memory_chain", 1, "max_episode_steps: 1"));
  Await(*cut);
  const Timestep last = Step(*cut, {0});
  EXPECT_EQ(last.standing[0], v1::STANDING_TRUNCATED);
  EXPECT_THAT(Infos(last), ElementsAre(Pair("success", 0)));
}

TEST(Nim, IsWonByPerfectPlayAlone) {
  const auto perfect = [](const std::vector<Timestep>& history) {
    const std::vector<int32_t> heaps = Values<int32_t>(history.back());
    const int sum = heaps[0] ^ heaps[1] ^ heaps[2];
    int heap = 0;
    while ((heaps.at(heap) ^ sum) >= heaps[heap]) ++heap;
    return 4 * heap + heaps[heap] - (heaps[heap] ^ sum) - 1;
  };
  const auto first_legal = [](const std::vector<Timestep>& history) {
    return static_cast<int32_t>(std::ranges::find(history.back().legal, 1) - history.back().legal.begin());
  };
  EXPECT_EQ(MeanReturn(Options("nim"), 200, perfect), 1);
  EXPECT_LT(MeanReturn(Options("nim"), 200, first_legal), -0.7);
}

TEST(CuedCatch, NeedsTheFirstFrames) {
  const auto cue_from = [](int frames_back) {
    return [frames_back](const std::vector<Timestep>& history) {
      if (history.back().legal[1] == 0) return 0;
      const auto lit = [](const Timestep& step, int row, int lane) {
        return step.observations[0][row * 84 + 10 + 16 * lane] != std::byte{0};
      };
      const int side = lit(history[10 - frames_back], 0, 0) ? 0 : 3;
      const int ball = lit(history[10], 0, side) ? side : side + 1;
      int paddle = 0;
      while (!lit(history.back(), 83, paddle)) ++paddle;
      return paddle == ball ? 0 : paddle > ball ? 1 : 2;
    };
  };
  EXPECT_TRUE(IsImage(Open(Options("cued_catch"))->spec().observations(0)));
  EXPECT_EQ(MeanReturn(Options("cued_catch"), 50, cue_from(7)), 1);
  EXPECT_NEAR(MeanReturn(Options("cued_catch"), 400, cue_from(6)), 0.5, 0.1);
}

TEST(SignalMatch, PaysForThePreviousSignal) {
  const auto signal_from = [](size_t back, int actions) {
    return [=](const std::vector<Timestep>& history) {
      const std::vector<float> inputs = Values<float>(history[history.size() - std::min(back + 1, history.size())]);
      return static_cast<int32_t>(std::ranges::max_element(inputs) - inputs.begin()) % actions;
    };
  };
  EXPECT_EQ(Describe(Open(Options("signal_match"))->spec()), "{observation: float32[16]}, 4 actions");
  EXPECT_EQ(MeanReturn(Options("signal_match"), 5, signal_from(1, 4)), 100);
  EXPECT_NEAR(MeanReturn(Options("signal_match"), 50, signal_from(0, 4)), 25, 3);
  const std::string sizes = Argument("observations", "integer: 9") + Argument("actions", "integer: 7");
  EXPECT_EQ(MeanReturn(Options("signal_match", 1, sizes), 5, signal_from(1, 7)), 100);
}

TEST(RecallAndLook, NeedsTheFirstVectorAndTheCurrentImage) {
  // Reads the cue and the mark that many steps back. A negative count stands for the first step.
  const auto player = [](int cue_back, int mark_back) {
    return [=](const std::vector<Timestep>& history) {
      if (history.size() < 3) return 0;
      const auto seen = [&](int back) { return back < 0 ? history[0] : history[history.size() - 1 - back]; };
      const std::vector<float> image = Values<float>(seen(mark_back), 0);
      const bool second_channel = std::reduce(image.begin(), image.begin() + 121) == 0;
      return (Values<float>(seen(cue_back), 1)[0] > 0) != second_channel ? 1 : 0;
    };
  };
  const PoolOptions options = Options("recall_and_look");
  EXPECT_EQ(Describe(Open(options)->spec()), "{CNN: float32[9, 11, 11], RNN: float32[4]}, 2 actions");
  EXPECT_EQ(MeanReturn(options, 50, player(-1, 0)), 1);
  EXPECT_NEAR(MeanReturn(options, 500, player(0, 0)), 0, 0.15);
  EXPECT_NEAR(MeanReturn(options, 500, player(-1, 1)), 0, 0.15);
}

TEST(RecallAndLook, HasAWindowOfTheLatestVectors) {
  const auto plain = Open(Options("recall_and_look"));
  const auto windowed = Open(Options("recall_and_look", 1, Argument("lookback", "integer: 3")));
  EXPECT_EQ(Describe(windowed->spec().observations(1)), "RNN: float32[3, 4]");
  std::vector<float> seen;
  for (int t = 0; t < 12; ++t) {
    if (t % 5 == 0) seen.assign(12, 0);
    std::ranges::copy(Values<float>(*Await(*plain).step, 1), std::back_inserter(seen));
    EXPECT_EQ(Values<float>(*Await(*windowed).step, 1), std::vector<float>(seen.end() - 12, seen.end()));
    plain->Act(0, {0});
    windowed->Act(0, {0});
  }
}

TEST(TwoStep, PaysBothAgentsAndHasAStateOnRequest) {
  PoolOptions options = Options("two_step");
  EXPECT_FALSE(Open(options)->spec().has_state());
  options.wants_state = true;
  const auto pool = Open(options);
  const float pay[2][4] = {{7, 7, 7, 7}, {0, 1, 1, 8}};
  for (int play = 0; play < 16; ++play) {
    EXPECT_THAT(Values<int32_t>(*Await(*pool).step, 1), ElementsAre(0));
    const int branch = play / 8;
    const Timestep middle = Step(*pool, {branch, play / 4 % 2});
    EXPECT_THAT(middle.reward, ElementsAre(0, 0));
    EXPECT_THAT(Values<int32_t>(middle, 0), ElementsAre(1 + branch, 1 + branch));
    EXPECT_THAT(Values<int32_t>(middle, 1), ElementsAre(1 + branch));
    const Timestep last = Step(*pool, {play / 2 % 2, play % 2});
    EXPECT_THAT(last.reward, ElementsAre(pay[branch][play % 4], pay[branch][play % 4]));
    EXPECT_THAT(last.standing, ElementsAre(v1::STANDING_TERMINATED, v1::STANDING_TERMINATED));
    pool->Act(0, {0, 0});
  }
}

// Visits each position once, by replaying the moves to it. Returns its value for player_0.
float SolveTicTacToe(EnvironmentPool& pool, std::vector<int32_t> moves, std::map<std::vector<int32_t>, float>& values) {
  pool.Reset(0);
  const Timestep* latest = Await(pool).step;
  for (const int32_t move : moves) {
    pool.Act(0, {move, move});
    latest = Await(pool).step;
  }
  const Timestep step = *latest;
  const std::vector<int32_t> boards = Values<int32_t>(step);
  if (values.contains(boards)) return values[boards];
  if (step.standing[0] == v1::STANDING_TERMINATED) {
    EXPECT_EQ(step.reward[1], -step.reward[0]);
    return values[boards] = step.reward[0];
  }
  const size_t mover = moves.size() % 2;
  EXPECT_EQ(step.standing[1 - mover], v1::STANDING_WAITING);
  if (!moves.empty()) {
    EXPECT_EQ(boards[9 * mover + moves.back()], 2);
  }
  std::vector<float> outcomes;
  for (moves.push_back(0); moves.back() < 9; ++moves.back()) {
    if (step.legal[9 * mover + moves.back()] != 0) outcomes.push_back(SolveTicTacToe(pool, moves, values));
  }
  return values[boards] = mover == 0 ? std::ranges::max(outcomes) : std::ranges::min(outcomes);
}

TEST(TicTacToe, HasItsKnownPositionsAndIsADraw) {
  const auto pool = Open(Options("tictactoe"));
  Await(*pool);
  std::map<std::vector<int32_t>, float> values;
  EXPECT_EQ(SolveTicTacToe(*pool, {}, values), 0);
  EXPECT_EQ(values.size(), 5478);
}

TEST(TicTacToe, DrawsItsBoard) {
  PoolOptions options = Options("tictactoe");
  options.render = true;
  const auto pool = Open(options);
  Await(*pool);
  for (const int32_t move : {0, 3, 1, 4}) Step(*pool, {move, move});
  const Timestep last = Step(*pool, {2, 0});
  EXPECT_EQ(last.rendering.value().text(), "X X X\nO O .\n. . .\nX wins\n\n");
  EXPECT_THAT(last.reward, ElementsAre(1, -1));
}

TEST(Builtin, RefusesIllegalActions) {
  for (const int32_t action : {1, 2, -1}) {
    const auto pool = Open(Options("memory_chain", 2));
    Await(*pool);
    pool->Act(0, {0, action});
    EXPECT_EQ(pool->Next(kPatience, 0).status().message(),
              absl::StrFormat("environment 'memory_chain', copy 1, episode 1, step 0, agent 0: action %d is not legal",
                              action));
  }
}

TEST(Builtin, ResetStartsTheStepLimitAgain) {
  const auto pool = Open(Options("memory_chain", 1, "max_episode_steps: 2"));
  Await(*pool);
  Step(*pool, {0});
  pool->Reset(0);
  EXPECT_NE(Values<float>(*Await(*pool).step)[0], 0);
  EXPECT_EQ(Step(*pool, {0}).standing[0], v1::STANDING_RUNNING);
  EXPECT_EQ(Step(*pool, {0}).standing[0], v1::STANDING_TRUNCATED);
}

TEST(Configuration, MistakesAreNamed) {
  const struct {
    PoolOptions options;
    std::string message;
  } cases[] = {
      {Options(""), "env.name is required"},
      {Options("statless_cartpol"), "did you mean 'stateless_cartpole'?"},
      {Options("memory_chain", 1, Argument("lenght", "integer: 3")), "did you mean 'length'?"},
      {Options("memory_chain", 1, Argument("length", "text: 'long'")), "must be a whole number from 1"},
      {Options("memory_chain", 1, Argument("length", "integer: 0")), "must be a whole number from 1"},
      {Options("cartpole", 1, Argument("length", "integer: 3")), "it takes none"},
      {Options("cartpole", 1, "wrappers { text: 'a:B' }"), "env.wrappers does not apply"},
      {Options("signal_match", 65536, Argument("observations", "integer: 1000000")), "must fit in 500 MiB"},
      {Options("gymnasium:"), "is not of the form"},
      {Options("python:module"), "is not of the form"},
      {Options("gymnasium:CartPole-v1", 1, "wrappers { text: 'Flatten' }"), "entry 1 of env.wrappers"},
      {Options("openspiel:"), "is not of the form"},
      {Options("cartpole", 1, "grey: true"), "env.grey needs pixels"},
      {Options("recall_and_look", 1, "resize: [8, 8]"), "env.resize needs pixels"},
      {Options("cued_catch", 1, "resize: 8"), "must be a height and a width"},
      {Options("cued_catch", 64, "resize: [4096, 4096]"), "must fit in 500 MiB"},
      {Options("cartpole", 1, "without_keys: 'observation'"), "leaves nothing to observe"},
      {Options("tictactoe", 1, "frame_skip: 2"), "does not apply to a turn-based game"},
      {Options("remote", 1, "frame_skip: 2"), "env.frame_skip does not apply"},
      {Options("remote", 1, R"(args {key: "port" value {integer: 1}})"), "port"},
  };
  for (const auto& [options, message] : cases) EXPECT_THAT(FirstError(options), HasSubstr(message));
}

}  // namespace
}  // namespace reprise
