// What every environment must do. Built-in ones join by being listed, and others by a line in Cases.
#include <algorithm>
#include <bit>
#include <cctype>
#include <random>

#include "actor/envs/builtin/list.h"
#include "common/spec/spec.h"
#include "tests/envs/support.h"

namespace reprise {
namespace {

constexpr int kCopies = 3;
constexpr int kSteps = 300;
constexpr int kStepLimit = 110;
constexpr std::string_view kWithoutChance[] = {"equation", "tictactoe", "two_step"};

std::vector<std::string> Cases() {
  std::vector<std::string> names = {
      "gymnasium:CartPole-v1",
      "gymnasium:Pendulum-v1",
      "gymnasium:popgym:popgym-RepeatPreviousEasy-v0",
      "python:" REPRISE_SOURCE_DIR "/examples/my_env.py:make",
  };
  for (const Builtin& builtin : kBuiltins) names.emplace_back(builtin.name);
  return names;
}

// Everything that one copy showed.
struct Trace {
  std::vector<std::byte> observations;
  std::vector<float> rewards;
  std::vector<uint8_t> standings;
  int episodes = 0;

  bool operator==(const Trace&) const = default;
};

// Appends `words` of them, with -1 for a choice that has no legal value.
void AddRandomAction(const v1::ActionSpec& spec, const uint8_t* legal, int words, std::mt19937& random,
                     std::vector<int32_t>& actions) {
  for (const int32_t count : spec.choices()) {
    std::vector<int32_t> values;
    for (int value = 0; value < count; ++value) {
      if (*legal++ != 0) values.push_back(value);
    }
    actions.push_back(values.empty() ? -1 : values[random() % values.size()]);
  }
  for (int i = 0; i < spec.lows_size(); ++i) {
    actions.push_back(std::bit_cast<int32_t>(std::uniform_real_distribution(spec.lows(i), spec.highs(i))(random)));
  }
  actions.insert(actions.end(), words - ActionWords(spec), 0);
}

// Each copy's actions depend on its run-wide index alone.
std::vector<Trace> Play(const std::string& name, int first_copy, uint64_t seed) {
  PoolOptions options = Options(name, kCopies - first_copy);
  options.env.set_max_episode_steps(kStepLimit);
  options.first_copy = first_copy;
  options.seed = seed;
  options.wants_state = true;
  const auto pool = Open(options);
  const v1::EnvironmentSpec& spec = pool->spec();
  EXPECT_EQ(Validate(spec), absl::OkStatus());
  std::vector<Trace> traces(options.copies);
  std::vector<int> ages(options.copies);
  std::vector<std::mt19937> randoms;
  for (int copy = first_copy; copy < kCopies; ++copy) randoms.emplace_back(copy);

  for (int t = 0; t < kSteps; ++t) {
    const Timestep& step = *Await(*pool).step;
    std::vector<int32_t> actions;
    for (int copy = 0; copy < options.copies; ++copy) {
      Trace& trace = traces[copy];
      bool running = false;
      for (int agent = 0; agent < spec.agent_count(); ++agent) {
        const int slot = copy * spec.agent_count() + agent;
        running |= step.present[slot] != 0 && step.standing[slot] == v1::STANDING_RUNNING;
        AddRandomAction(ActionsOf(spec, agent), &step.legal[slot * MaskWidth(spec)], ActionWords(spec), randoms[copy],
                        actions);
        EXPECT_TRUE(ages[copy] > 0 || step.reward[slot] == 0);
        trace.rewards.push_back(step.reward[slot]);
        trace.standings.push_back(step.standing[slot]);
      }
      EXPECT_TRUE(running ? ages[copy] < kStepLimit && Infos(step, copy).empty() : ages[copy] > 0);
      ages[copy] = running ? ages[copy] + 1 : 0;
      trace.episodes += running ? 0 : 1;
      EXPECT_EQ(step.observations.size(), spec.observations_size() + (spec.has_state() ? 1 : 0));
      for (int key = 0; key < step.observations.size(); ++key) {
        const int64_t bytes = key < spec.observations_size()
                                  ? spec.agent_count() * TensorBytes(spec.observations(key).tensor())
                                  : TensorBytes(spec.state().tensor());
        EXPECT_EQ(step.observations[key].size(), options.copies * bytes);
        std::copy_n(&step.observations[key][copy * bytes], bytes, std::back_inserter(trace.observations));
      }
    }
    pool->Act(0, actions);
  }
  return traces;
}

using Conformance = testing::TestWithParam<std::string>;

TEST_P(Conformance, KeepsTheRulesAndFollowsItsSeed) {
  const std::vector<Trace> traces = Play(GetParam(), 0, 1);
  EXPECT_GT(traces[0].episodes, 1) << "episodes must end";
  EXPECT_TRUE(traces[0].observations != traces[1].observations) << "copies must differ";
  EXPECT_TRUE(Play(GetParam(), 2, 1)[0] == traces[2]) << "a copy must not depend on its neighbours or its process";
  const bool has_chance = std::ranges::count(kWithoutChance, GetParam()) == 0;
  EXPECT_EQ(Play(GetParam(), 2, 2)[0] != traces[2], has_chance) << "seeds must matter";
}

INSTANTIATE_TEST_SUITE_P(All, Conformance, testing::ValuesIn(Cases()), [](const auto& info) {
  std::string name = info.param.substr(info.param.rfind('/') + 1);
  std::ranges::replace_if(name, [](char letter) { return std::isalnum(letter) == 0; }, '_');
  return name;
});

}  // namespace
}  // namespace reprise
