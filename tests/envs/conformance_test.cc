// What every environment must do. Built-in ones join by being listed, and others by a line in Cases.
#include <algorithm>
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

std::vector<std::string> Cases() {
  std::vector<std::string> names = {
      "gymnasium:CartPole-v1",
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

  bool operator==(const Trace&) const = default;
};

int32_t RandomLegalAction(absl::Span<const uint8_t> legal, std::mt19937& random) {
  std::vector<int32_t> choices;
  for (int action = 0; action < legal.size(); ++action) {
    if (legal[action] != 0) choices.push_back(action);
  }
  return choices.empty() ? -1 : choices[random() % choices.size()];
}

// Each copy's actions depend on its run-wide index alone.
std::vector<Trace> Play(const std::string& name, int first_copy, uint64_t seed) {
  PoolOptions options = Options(name, kCopies - first_copy);
  options.env.set_max_episode_steps(kStepLimit);
  options.first_copy = first_copy;
  options.seed = seed;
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
      const bool running = step.standing[copy] == v1::STANDING_RUNNING;
      actions.push_back(RandomLegalAction(
          absl::MakeSpan(step.legal).subspan(copy * spec.action_count(), spec.action_count()), randoms[copy]));
      EXPECT_TRUE(!running || (actions.back() >= 0 && ages[copy] < kStepLimit && Infos(step, copy).empty()));
      EXPECT_TRUE(ages[copy] > 0 || (running && step.reward[copy] == 0));
      ages[copy] = running ? ages[copy] + 1 : 0;
      for (int key = 0; key < spec.observations_size(); ++key) {
        const int64_t bytes = TensorBytes(spec.observations(key).tensor());
        EXPECT_EQ(step.observations[key].size(), options.copies * bytes);
        std::copy_n(&step.observations[key][copy * bytes], bytes, std::back_inserter(traces[copy].observations));
      }
      traces[copy].rewards.push_back(step.reward[copy]);
      traces[copy].standings.push_back(step.standing[copy]);
    }
    pool->Act(0, actions);
  }
  return traces;
}

using Conformance = testing::TestWithParam<std::string>;

TEST_P(Conformance, KeepsTheRulesAndFollowsItsSeed) {
  const std::vector<Trace> traces = Play(GetParam(), 0, 1);
  EXPECT_LT(std::ranges::count(traces[0].standings, v1::STANDING_RUNNING), kSteps - 1) << "episodes must end";
  EXPECT_TRUE(traces[0].observations != traces[1].observations) << "copies must differ";
  EXPECT_TRUE(Play(GetParam(), 2, 1)[0] == traces[2]) << "a copy must not depend on its neighbours or its process";
  EXPECT_TRUE(Play(GetParam(), 2, 2)[0] != traces[2]) << "seeds must matter";
}

INSTANTIATE_TEST_SUITE_P(All, Conformance, testing::ValuesIn(Cases()), [](const auto& info) {
  std::string name = info.param.substr(info.param.rfind('/') + 1);
  std::ranges::replace_if(name, [](char letter) { return std::isalnum(letter) == 0; }, '_');
  return name;
});

}  // namespace
}  // namespace reprise
