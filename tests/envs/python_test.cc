// Python environments, in real hosts.
#include <bit>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/process/private_folder.h"
#include "common/spec/spec.h"
#include "tests/envs/support.h"

namespace reprise {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::Pair;

constexpr uint8_t kRunning = v1::STANDING_RUNNING;

PoolOptions Faulty(const std::string& fault, const std::string& settings = "") {
  return Options(Fixture("Counter"), 2, Argument("fault", "text: '" + fault + "'") + settings);
}

std::string MarkIn(const PrivateFolder& folder) { return Argument("folder", "text: '" + folder.path().string() + "'"); }

std::vector<pid_t> MarkedProcesses(const PrivateFolder& folder) {
  std::vector<pid_t> pids;
  for (const auto& entry : std::filesystem::directory_iterator(folder.path())) {
    const std::string name = entry.path().filename();
    if (name.starts_with("pid-")) pids.push_back(std::stoi(name.substr(4)));
  }
  return pids;
}

TEST(Python, CounterNeverCrossesAReset) {
  const auto pool = Open(Options(Fixture("Counter"), 2));
  EXPECT_THAT(Values<float>(*Await(*pool).step), ElementsAre(0, 0, 0, 1));
  for (int t = 1; t < 10; ++t) {
    const int count = t % 4;
    const Timestep step = Step(*pool, {0, 2});
    EXPECT_THAT(Values<float>(step), ElementsAre(count, 0, count, 1));
    EXPECT_EQ(step.standing[1], count == 3 ? v1::STANDING_TERMINATED : v1::STANDING_RUNNING);
    // It pays the action that it got, from a space that starts at -1.
    EXPECT_THAT(step.reward, ElementsAre(count == 0 ? 0 : -1, count == 0 ? 0 : 1));
    EXPECT_THAT(step.legal, ElementsAre(1, 1, 1, 1, 1, 1));
    EXPECT_EQ(step.infos.size(), count == 3 ? 2 : 0);
  }
}

TEST(Python, StepLimitKeepsTheFinalObservationAndInfos) {
  const auto pool = Open(Faulty("mask", "max_episode_steps: 2"));
  Await(*pool);
  EXPECT_THAT(Step(*pool, {0, 0}).standing, ElementsAre(kRunning, kRunning));
  const Timestep last = Step(*pool, {0, 0});
  EXPECT_THAT(last.standing, testing::Each(v1::STANDING_TRUNCATED));
  EXPECT_THAT(Values<float>(last), ElementsAre(2, 0, 2, 1));
  EXPECT_THAT(Infos(last), ElementsAre(Pair("count", 2)));
  EXPECT_THAT(last.legal, ElementsAre(1, 1, 1, 0, 0, 0)) << "a last step's mask may be empty";
  const Timestep first = Step(*pool, {0, 0});
  EXPECT_THAT(Values<float>(first), ElementsAre(0, 0, 0, 1));
  EXPECT_THAT(first.legal, testing::Each(1));
}

TEST(Python, FactoriesLearnTheirIndexSeedAndRole) {
  PoolOptions options = Options(Fixture("Seeded"), 3, "copies_per_process: 2");
  options.first_copy = 10;
  options.evaluation = true;
  const auto pool = Open(options);
  ASSERT_EQ(pool->group_count(), 2);
  const Arrival second = Await(*pool, 1);
  EXPECT_EQ(second.first_copy, 12);
  EXPECT_EQ(second.copies, 1);
  const auto seed = static_cast<int64_t>(CopySeed(options, 12) >> 33);
  EXPECT_THAT(Values<int64_t>(*second.step), ElementsAre(12, seed, 1, seed));
  pool->Reset(1);
  EXPECT_THAT(Values<int64_t>(*Await(*pool, 1).step), ElementsAre(12, seed, 1, -1)) << "only the first reset seeds";
  EXPECT_EQ(Await(*pool, 0).copies, 2);
}

TEST(Python, WrappersApplyInnermostFirst) {
  const std::string name = "text: '" + Fixture("Scaled").substr(7) + "'";
  const std::string with_offset = "map { entries { key: 'name' value { " + name +
                                  " } } entries { key: 'args' value { map { entries { key: 'offset' value { real: 0.5 "
                                  "} } } } } }";
  const auto pool = Open(Options(Fixture("Counter"), 1, "wrappers { " + with_offset + " } wrappers { " + name + " }"));
  Await(*pool);
  EXPECT_THAT(Step(*pool, {2}).reward, ElementsAre(5));
}

TEST(Python, SeveralChoicesHaveOneMaskAndKeysAreLeftOut) {
  const PoolOptions options = Options(Fixture("Mixed"), 2, "without_keys: 'junk'");
  const auto pool = Open(options);
  EXPECT_EQ(Describe(pool->spec()), "{got: float32[2]}, 2 x 3 actions");
  EXPECT_THAT(pool->spec().left_out(), ElementsAre("note"));
  EXPECT_THAT(Await(*pool).step->legal, ElementsAre(1, 1, 0, 1, 1, 1, 1, 0, 1, 1));
  EXPECT_THAT(Values<float>(Step(*pool, {0, 1, 1, 2})), ElementsAre(5, 0, 6, 1));
  pool->Act(0, {0, 0, 1, 3});
  EXPECT_THAT(pool->Next(kPatience, 0).status().message(), HasSubstr("copy 1, episode 1, step 1"));
  EXPECT_THAT(FirstError(Options(Fixture("Mixed"), 1, "without_keys: 'jnuk'")), HasSubstr("has 'jnuk', but the keys"));
}

TEST(Python, QuantitiesArriveAsTheyWereSent) {
  const auto pool = Open(Options(Fixture("Mixed"), 1, "without_keys: 'junk' " + Argument("box", "boolean: true")));
  Await(*pool);
  const Timestep step = Step(*pool, {std::bit_cast<int32_t>(-1.0F), std::bit_cast<int32_t>(0.3F)});
  EXPECT_THAT(Values<float>(step), ElementsAre(-1, 0.3F));
}

TEST(Python, ATurnBasedWinPaysAndEndsBothSeats) {
  for (const char* name : {"pettingzoo:pettingzoo.classic.tictactoe_v3", "openspiel:tic_tac_toe"}) {
    const auto pool = Open(Options(name));
    EXPECT_TRUE(pool->spec().turn_based() && pool->spec().competitive());
    EXPECT_THAT(Await(*pool).step->standing, ElementsAre(kRunning, v1::STANDING_WAITING));
    for (const int square : {0, 3, 1, 4}) EXPECT_THAT(Step(*pool, {square, square}).reward, ElementsAre(0, 0));
    const Timestep last = Step(*pool, {2, 2});
    EXPECT_THAT(last.reward, ElementsAre(1, -1));
    EXPECT_THAT(last.present, ElementsAre(1, 1));
    EXPECT_THAT(last.standing, testing::Each(v1::STANDING_TERMINATED));
  }
}

TEST(Python, AgentsThatDifferHaveAStateAndAPictureOnRequest) {
  PoolOptions options = Options("pettingzoo:mpe2.simple_speaker_listener_v4", 2, "copies_per_process: 1");
  options.wants_state = options.render = true;
  const auto pool = Open(options);
  EXPECT_EQ(Describe(pool->spec()),
            "{listener/observation: float32[11], speaker/observation: float32[3]}, 2 agents (speaker_0 sees "
            "speaker/observation with 3 actions, listener_0 sees listener/observation with 5 actions), state: "
            "float32[14]");
  EXPECT_FALSE(Await(*pool, 1).step->rendering.has_value());
  Await(*pool);
  const Timestep step = Step(*pool, {2, 4});
  // This state is the two observations, end to end.
  std::vector<float> joined = Values<float>(step, 1);
  joined.resize(3);
  const std::vector<float> heard = Values<float>(step, 0);
  joined.insert(joined.end(), heard.begin() + 11, heard.end());
  EXPECT_EQ(Values<float>(step, 2), joined);
  EXPECT_EQ(step.rendering.value().pixels().size(), 700 * 700 * 3);
}

TEST(Python, PrintsArriveAtOnce) {
  testing::internal::CaptureStderr();
  const auto pool = OpenEnvironments(Options(Fixture("talkative")));
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "hello from copy 0\n");
}

TEST(Python, BadStepsAreNamed) {
  const std::string where = "environment '" + Fixture("Counter") + "', copy 1, episode 1, step 2";
  EXPECT_EQ(FirstError(Faulty("shape")), where + ": expected 'observation' of shape [2], received [2, 1]");
  EXPECT_EQ(FirstError(Faulty("observation")),
            where + ", agent 0: element 1 of 'observation' is nan, expected a finite float32 number");
  EXPECT_EQ(FirstError(Faulty("reward")), where + ", agent 0: the reward is inf, expected a finite float32 number");
  EXPECT_EQ(FirstError(Faulty("mask")), where + ", agent 0: the action mask is empty, but the agent must act");
}

TEST(Python, AnExceptionComesOnceWithTheUsersFrames) {
  testing::internal::CaptureStderr();
  const std::string error = FirstError(Faulty("raise", "copies_per_process: 1"));
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  EXPECT_THAT(error, AllOf(HasSubstr("copy 1, episode 1, step 2"), HasSubstr("in misbehave"),
                           EndsWith("KeyError: 'the simulator broke'"), Not(HasSubstr("reprise/host"))));
}

TEST(Python, StartUpMistakesAreOneMessage) {
  testing::internal::CaptureStderr();
  EXPECT_THAT(FirstError(Options("gymnasium:CartPol-v1", 2, "copies_per_process: 1")),
              AllOf(HasSubstr("Did you mean: `CartPole`"), Not(HasSubstr("Traceback"))));
  EXPECT_THAT(FirstError(Options(Fixture("uneven"), 2, "copies_per_process: 1")),
              AllOf(HasSubstr("float32[4]"), HasSubstr("float32[6]")));
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(Python, ADeadHostIsAnError) {
  EXPECT_THAT(FirstError(Faulty("die")), HasSubstr("of copies 0 to 1 was ended by signal 9"));
}

TEST(Python, AnUnfitInterpreterIsAnError) {
  const std::string python = std::getenv("REPRISE_PYTHON");
  const absl::Cleanup restore = [&] { setenv("REPRISE_PYTHON", python.c_str(), 1); };
  const auto folder = Must(PrivateFolder::Create());
  const std::filesystem::path bare = folder->path() / "python";
  setenv("REPRISE_PYTHON", bare.c_str(), 1);
  EXPECT_THAT(FirstError(Options("gymnasium:CartPole-v1")),
              AllOf(HasSubstr("cannot start"), HasSubstr("REPRISE_PYTHON")));

  std::ofstream(bare) << "#!/bin/sh\nexec '" << python << "' -S \"$@\"\n";
  std::filesystem::permissions(bare, std::filesystem::perms::owner_all);
  EXPECT_THAT(FirstError(Options("gymnasium:CartPole-v1")), HasSubstr("lacks a package"));
}

TEST(Python, AStuckHostHoldsUpNoOtherAndIsClosed) {
  const auto folder = Must(PrivateFolder::Create());
  auto pool = Open(Faulty("hang", MarkIn(*folder) + "copies_per_process: 1"));
  for (int step = 0; step < 2; ++step) pool->Act(Await(*pool, 1).group, {0});
  for (int step = 0; step < 50; ++step) {
    ASSERT_EQ(Await(*pool, std::nullopt).group, 0);
    pool->Act(0, {0});
  }
  EXPECT_FALSE(Must(pool->Next(absl::Milliseconds(20), 1)).has_value());
  pool.reset();
  EXPECT_TRUE(std::filesystem::exists(folder->path() / "closed-0"));
  EXPECT_TRUE(std::filesystem::exists(folder->path() / "closed-1"));
  ASSERT_EQ(MarkedProcesses(*folder).size(), 2);
  for (const pid_t pid : MarkedProcesses(*folder)) EXPECT_NE(kill(pid, 0), 0);
}

// An orphan stays a zombie where the first process reaps none.
bool IsRunning(pid_t pid) {
  std::string status;
  std::getline(std::ifstream(absl::StrCat("/proc/", pid, "/stat")), status);
  return !status.empty() && status.find(") Z ") == std::string::npos;
}

TEST(PythonDeathTest, AHostThatWillNotCloseStillEndsWithItsActor) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  // The dying process runs this test again from the top, and must find the same folder. Its own goes in there too.
  const auto folder = Must(PrivateFolder::Create());
  setenv("REPRISE_TEST_FOLDER", folder->path().c_str(), 0);
  const auto open_and_die = [&] {
    const std::string shared = std::getenv("REPRISE_TEST_FOLDER");
    std::filesystem::remove(folder->path());
    setenv("TMPDIR", shared.c_str(), 1);
    const auto pool = Open(Options(Fixture("Unclosable"), 1, Argument("folder", "text: '" + shared + "'")));
    raise(SIGKILL);
  };
  EXPECT_EXIT(open_and_die(), testing::KilledBySignal(SIGKILL), "");
  unsetenv("REPRISE_TEST_FOLDER");
  const pid_t host = MarkedProcesses(*folder).at(0);
  const absl::Time deadline = absl::Now() + kPatience;
  while (IsRunning(host) && absl::Now() < deadline) absl::SleepFor(absl::Milliseconds(50));
  EXPECT_FALSE(IsRunning(host));
}

}  // namespace
}  // namespace reprise
