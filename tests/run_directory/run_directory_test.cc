#include "common/run_directory/run_directory.h"

#include <set>

#include "tests/scratch.h"

namespace reprise {
namespace {

using testing::HasSubstr;
using testing::MatchesRegex;

using RunDirectoryTest = ScratchTest;

TEST_F(RunDirectoryTest, FreshNamesAreReadableAndNeverCollide) {
  const auto name = [&](std::string_view env) {
    return RunDirectory::CreateFresh(env, Path("runs")).value().path().lexically_relative(Path("runs")).string();
  };
  EXPECT_THAT(name("gymnasium:ALE/Pong-v5"), MatchesRegex("ALE-Pong-v5-[0-9]{8}-[0-9]{6}"));
  EXPECT_THAT(name("python:envs/maze.py:make"), MatchesRegex("maze-[0-9]{8}-[0-9]{6}"));
  EXPECT_THAT(name("../ /"), MatchesRegex("run-[0-9]{8}-[0-9]{6}"));
  std::set<std::string> names;
  for (int i = 0; i < 20; ++i) names.insert(name("cartpole"));
  EXPECT_EQ(names.size(), 20);
}

TEST_F(RunDirectoryTest, IsUsedOnceItHoldsMoreThanLogs) {
  const RunDirectory run(Path("a/b"));
  EXPECT_EQ(run.CheckUnused(), absl::OkStatus());
  EXPECT_FALSE(std::filesystem::exists(Path("a")));
  ASSERT_TRUE(run.Lock().ok());
  EXPECT_EQ(run.CheckUnused(), absl::OkStatus());
  Put("a/b/notes.txt", "mine");
  EXPECT_THAT(run.CheckUnused().message(), HasSubstr("notes.txt"));
  ASSERT_EQ(run.WriteConfig("seed: 1\n"), absl::OkStatus());
  EXPECT_THAT(run.CheckUnused().message(), HasSubstr("--resume"));
  EXPECT_EQ(Contents(run.config()), "seed: 1\n");
  EXPECT_TRUE(std::filesystem::is_directory(run.checkpoints()));
  EXPECT_THAT(RunDirectory(Path("a/b/notes.txt")).CheckUnused().message(), HasSubstr("Not a directory"));
}

TEST_F(RunDirectoryTest, HasOneWriterAtATime) {
  const RunDirectory run(Path("run"));
  std::unique_ptr<RunLock> lock = run.Lock().value();
  EXPECT_THAT(run.Lock().status().message(), HasSubstr("is in use"));
  lock.reset();
  EXPECT_TRUE(run.Lock().ok());
}

TEST_F(RunDirectoryTest, WritesTheSummary) {
  const RunDirectory run(Path("."));
  ASSERT_EQ(run.WriteSummary({.env_steps = 5000000000, .updates = 2, .seconds = 1.5}), absl::OkStatus());
  EXPECT_EQ(Contents(run.summary()), R"({
  "format_version": 1,
  "env_steps": 5000000000,
  "updates": 2,
  "seconds": 1.5,
  "eval_return": null,
  "reached_target": false
}
)");
  ASSERT_EQ(run.WriteSummary({.eval_return = 450}), absl::OkStatus());
  EXPECT_THAT(Contents(run.summary()), HasSubstr(R"("eval_return": 450.0,)"));
}

}  // namespace
}  // namespace reprise
