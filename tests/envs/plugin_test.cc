#include <bit>
#include <cstdlib>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "common/process/private_folder.h"
#include "common/spec/spec.h"
#include "tests/envs/support.h"

namespace reprise {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pair;

// Compiles in a folder that holds nothing but the source and the header. Returns the environment's name.
std::string Build(const std::filesystem::path& source, const std::string& flags) {
  static std::vector<std::unique_ptr<PrivateFolder>> folders;
  const std::filesystem::path folder = folders.emplace_back(Must(PrivateFolder::Create()))->path();
  std::filesystem::copy(REPRISE_SOURCE_DIR / source, folder);
  std::filesystem::copy(REPRISE_SOURCE_DIR "/include/reprise_plugin.h", folder);
  const std::string command = absl::StrCat("cd '", folder.string(), "' && '" REPRISE_COMPILER "' -shared -fPIC ",
                                           "-fvisibility=hidden -Wall -Wpedantic -Werror ", flags, " ",
                                           source.filename().string(), " -o plugin.so");
  EXPECT_EQ(std::system(command.c_str()), 0) << command;
  return "plugin:" + (folder / "plugin.so").string();
}

std::string BuildFixture(const std::string& flags) {
  return Build("tests/envs/plugin_fixture.c", "-x c -std=c99 " + flags);
}

PoolOptions Unlike(const std::string& settings = "", int copies = 1) {
  static const std::string name = BuildFixture("-DNEWER=0");
  return Options(name, copies, settings);
}

std::vector<int32_t> Words(int first, int second, float steer, float speed) {
  return {first, second, std::bit_cast<int32_t>(steer), std::bit_cast<int32_t>(speed)};
}

TEST(Plugin, TheExampleBuildsWithTheHeaderAloneAndPaysForMemory) {
  PoolOptions options =
      Options(Build("examples/plugin/t_maze.cc", "-std=c++17 -Wextra"), 1, Argument("length", "integer: 2"));
  options.render = true;
  const auto pool = Open(options);
  EXPECT_EQ(Describe(pool->spec()), "{view: float32[2]}, 3 actions");
  for (int episode = 0; episode < 8; ++episode) {
    const Timestep first = *Await(*pool).step;
    const bool left = Values<float>(first)[0] < 0;
    EXPECT_EQ(first.rendering.value().text(), left ? "L @.T" : "R @.T");
    Step(*pool, {0});
    EXPECT_THAT(Step(*pool, {0}).legal, ElementsAre(0, 1, 1));
    const Timestep last = Step(*pool, {1});
    EXPECT_EQ(last.reward[0], left ? 1 : -1);
    EXPECT_THAT(Infos(last), ElementsAre(Pair("success", left ? 1 : 0)));
    pool->Act(0, {0});
  }
}

TEST(Plugin, HasUnlikeAgentsThatJoinAndEnd) {
  PoolOptions options = Unlike("max_episode_steps: 7");
  options.first_copy = 4;
  const auto pool = Open(options);
  EXPECT_EQ(Describe(pool->spec()),
            "{arm/angle: float64[1], camera: uint8[3, 16, 32], steps: int32[]}, 2 agents (picker sees arm/angle and "
            "steps with 2 x 3 actions, driver sees camera with actions float32[2] from -1/0 to 1/inf)");
  EXPECT_THAT(Await(*pool).step->present, ElementsAre(1, 0));
  for (int t = 1; t <= 7; ++t) {
    const Timestep step = Step(*pool, Words(1, 2, -1, 0.25));
    EXPECT_EQ(Values<int32_t>(step, 2)[0], t);
    EXPECT_THAT(step.present, ElementsAre(t <= 5, 1));
    EXPECT_THAT(step.reward, ElementsAre(t <= 5 ? 2 : 0, t > 1 ? 0.25 : 0));
    EXPECT_EQ(step.standing[1], t < 7 ? v1::STANDING_RUNNING : v1::STANDING_TRUNCATED);
    EXPECT_EQ(Infos(step), (t < 7 ? std::map<std::string, double>() : std::map<std::string, double>{{"index", 4}}));
  }
  EXPECT_THAT(Step(*pool, Words(9, 9, 9, 9)).present, ElementsAre(1, 0));
}

TEST(FrameSkip, SumsRewardsAndStopsWhereAnActionCannotBeRepeated) {
  const auto pool = Open(Unlike("frame_skip: 4"));
  Await(*pool);
  const struct {
    int choice;
    int steps;
    float picker;
    float driver;
  } expected[] = {
      {1, 1, 1, 0},  // The driver joins.
      {1, 3, 2, 2},  // The choice becomes illegal.
      {2, 5, 4, 2},  // The picker ends.
      {0, 9, 0, 4}, {0, 13, 0, 4}, {0, 17, 0, 4}, {0, 20, 0, 3},
  };
  for (const auto& [choice, steps, picker, driver] : expected) {
    const Timestep step = Step(*pool, Words(0, choice, 0, 1));
    EXPECT_EQ(Values<int32_t>(step, 2)[0], steps);
    EXPECT_THAT(step.reward, ElementsAre(picker, driver));
  }
}

TEST(Preprocessing, CoversKeysAgentsAndTheState) {
  PoolOptions options = Unlike("without_keys: 'arm' grey: true resize: [4, 6]", 2);
  options.wants_state = true;
  options.render = true;
  const auto pool = Open(options);
  EXPECT_EQ(Describe(pool->spec()),
            "{camera: uint8[4, 6], steps: int32[]}, 2 agents (picker sees steps with 2 x 3 actions, driver sees camera "
            "with actions float32[2] from -1/0 to 1/inf), state: uint8[4, 6]");
  Await(*pool);
  const Timestep step = Step(*pool, {0, 2, 0, 0, 0, 1, 0, 0});
  std::vector<uint8_t> cameras;
  for (const uint8_t shade : {0, 76, 0, 76}) cameras.insert(cameras.end(), 24, shade);
  EXPECT_EQ(Values<uint8_t>(step, 0), cameras);
  EXPECT_THAT(Values<int32_t>(step, 1), ElementsAre(1, 0, 1, 0));
  EXPECT_EQ(Values<uint8_t>(step, 2), std::vector<uint8_t>(48, 29));
  EXPECT_THAT(step.reward, ElementsAre(2, 0, 1, 0));
  EXPECT_EQ(step.rendering.value().pixels(), "abcdef");
  EXPECT_THAT(Describe(Open(Unlike("resize: [4, 6]"))->spec()), HasSubstr("camera: uint8[3, 4, 6]"));
}

TEST(Plugin, MistakesAreNamed) {
  const auto fault = [](const std::string& name) {
    PoolOptions options = Unlike(Argument("fault", "text: '" + name + "'"), 2);
    options.render = true;
    return options;
  };
  const struct {
    PoolOptions options;
    std::string message;
  } cases[] = {
      {Options("plugin:"), "not of the form plugin:PATH"},
      {Options("plugin:libm.so.6"), "there is no file /"},
      {Options("plugin:" REPRISE_SOURCE_DIR "/README.md"), "cannot load the library"},
      {Options(BuildFixture("-DNEWER=0 -DRepriseGetPlugin=Other")), "does not export RepriseGetPlugin"},
      {Options(BuildFixture("-DNEWER=1")), "is for version 2 of the plugin interface, and this is version 1"},
      {Unlike(Argument("falt", "text: 'x'")), "did you mean 'fault'?"},
      {Unlike(Argument("echo", "list { items { real: 0.5 } items { text: 'a\"' } items {} }")), R"([0.5,"a\"",null])"},
      {fault("rank"), "expected 0 to 8 axes in 'arm/angle', received 9"},
      {fault("twice"), "observations must be distinct"},
      {fault("null"), "the observations are NULL"},
      {fault("actions"), "actions, received 0"},
      {fault("create"), "copy 1, episode 1, step 0: no licence left"},
      {fault("step"), "copy 0, episode 1, step 3: the arm broke"},
      {fault("nan"), "step 2, agent 'picker': element 0 of 'arm/angle' is nan"},
      {fault("picture"), "a picture cannot be -1 x 2"},
      {Unlike("without_keys: 'ar'"), "names 'ar', but the keys are arm/angle: float64[1], camera"},
      {Unlike("without_keys: 'camera'"), "leaves agent 'driver' nothing to observe"},
  };
  for (const auto& [options, message] : cases) EXPECT_THAT(FirstError(options), HasSubstr(message));
}

}  // namespace
}  // namespace reprise
