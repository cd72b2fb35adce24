#include "deploy/local/supervisor.h"

#include <sys/wait.h>

#include <csignal>

#include "absl/strings/str_cat.h"
#include "common/process/subprocess.h"
#include "deploy/local/report_exit.h"
#include "tests/scratch.h"

namespace reprise {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

class SupervisorTest : public ScratchTest {
 protected:
  // In `script`, `await FILE...` waits for files, `idle` says NAME.ready and waits for a signal, and `fail TEXT` ends
  // as a role does.
  ChildOptions Shell(const std::string& name, std::string_view script) const {
    constexpr std::string_view kPrelude = R"(cd "$FOLDER"
await() { for file; do until [ -e "$file" ]; do sleep 0.01; done; done; }
idle() { : > "$0.ready"; sleep 600 & wait; }
fail() { printf "error: $1\n" >&"${REPRISE_ERROR_DESCRIPTOR:-2}"; exit 1; }
)";
    return {name, {"bash", "-c", absl::StrCat(kPrelude, script), name}, {"FOLDER=" + Path(".").string()}};
  }

  int Run(SupervisorOptions options) {
    options.logs = Path("logs");
    testing::internal::CaptureStderr();
    const int code = Supervise(options);
    shown_ = testing::internal::GetCapturedStderr();
    return code;
  }

  // The supervisor adopts orphans, so any that it left would be this process's children.
  void TearDown() override { EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), -1); }

  std::string shown_;
};

TEST_F(SupervisorTest, StopsGroupsInOrderAfterTheLeadAndRelaysOutput) {
  const std::string stop = "trap 'sleep $DELAY; echo $0 >> order; exit' TERM; ";
  EXPECT_EQ(Run({.lead = Shell("learner", "await actor.ready shard.ready done; echo notice"),
                 .groups = {{Shell("actor", "DELAY=0.1; " + stop + "printf 'hello\\nunfinished'; idle"),
                             Shell("early", ": > done")},
                            {Shell("shard", "DELAY=0; " + stop + "idle")}},
                 .group_grace = absl::Minutes(1)}),
            0);
  EXPECT_EQ(Contents(Path("order")), "actor\nshard\n");
  EXPECT_THAT(shown_, AllOf(HasSubstr("[actor] hello\n"), HasSubstr("[actor] unfinished\n"), HasSubstr("notice\n")));
  EXPECT_EQ(Contents(Path("logs/actor.log")), "hello\nunfinished");
}

TEST_F(SupervisorTest, ShowsOnlyTheFirstOfManyErrors) {
  SupervisorOptions options{.lead = Shell("learner", "trap ': > saved; fail lonely' TERM; idle"),
                            .groups = {{}, {Shell("shard", "trap 'fail cancelled' TERM; idle")}},
                            .error_hold = absl::Minutes(1)};
  for (int i = 0; i < 8; ++i) {
    options.groups[0].push_back(
        Shell(absl::StrCat("actor-", i), R"(await learner.ready shard.ready; fail 'boom\nTraceback\n  line 3')"));
  }
  EXPECT_EQ(Run(options), 1);
  EXPECT_THAT(shown_, testing::MatchesRegex("error: actor-.: boom\nTraceback\n  line 3\n"));
  EXPECT_TRUE(std::filesystem::exists(Path("saved")));
  EXPECT_EQ(Contents(Path("logs/learner.log")), "error: lonely\n");
  EXPECT_EQ(Contents(Path("logs/shard.log")), "error: cancelled\n");
}

TEST_F(SupervisorTest, ShowsTheLeadsError) {
  EXPECT_EQ(Run({.lead = Shell("learner", "await actor.ready; fail 'bad checkpoint'"),
                 .groups = {{Shell("actor", "trap 'fail gone' TERM; idle")}}}),
            1);
  EXPECT_EQ(shown_, "error: bad checkpoint\n");
}

TEST_F(SupervisorTest, NamesAChildThatDiesWithoutAWordOrCannotStart) {
  EXPECT_EQ(Run({.lead = Shell("learner", "idle"), .groups = {{Shell("shard", "kill -KILL $$")}}}), 1);
  EXPECT_THAT(shown_, AllOf(StartsWith("error: shard was ended by signal 9"), HasSubstr("shard.log")));
  EXPECT_EQ(Run({.lead = Shell("learner", "idle"), .groups = {{{.name = "shard", .arguments = {Path("gone")}}}}}), 1);
  EXPECT_THAT(shown_, AllOf(StartsWith("error: cannot start"), HasSubstr("gone")));
}

TEST_F(SupervisorTest, APrintThatLooksLikeAnErrorStillArrives) {
  EXPECT_EQ(Run({.lead = Shell("learner", "await actor.ready; sleep 0.3"),
                 .groups = {{Shell("actor", "trap 'exit 0' TERM; echo 'error: 0.25'; echo next; idle")}},
                 .error_hold = absl::Milliseconds(10)}),
            0);
  EXPECT_EQ(shown_, "[actor] error: 0.25\n[actor] next\n");
}

TEST_F(SupervisorTest, CtrlCLetsTheLeadSaveWhileTheOthersStillRun) {
  EXPECT_EQ(Run({.lead = Shell("learner", "trap 'sleep 0.1; echo saved >> order; exit' TERM; idle"),
                 .groups = {{Shell("user", "await learner.ready actor.ready; kill -INT $PPID"),
                             Shell("actor", "trap 'echo stopped >> order; fail cancelled' TERM; idle")}}}),
            130);
  EXPECT_EQ(Contents(Path("order")), "saved\nstopped\n");
  EXPECT_EQ(shown_, "");
}

TEST_F(SupervisorTest, AFailedSaveAfterCtrlCIsAFailure) {
  EXPECT_EQ(Run({.lead = Shell("learner", "trap 'fail \"disk full\"' TERM; kill -INT $PPID; idle")}), 1);
  EXPECT_EQ(shown_, "error: disk full\n");
}

TEST_F(SupervisorTest, ASecondCtrlCKillsAtOnce) {
  EXPECT_EQ(Run({.lead = Shell("learner", "trap '' TERM; while kill -INT $PPID; do sleep 0.2; done"),
                 .lead_grace = absl::InfiniteDuration()}),
            130);
}

TEST_F(SupervisorTest, KillsWhatWillNotStop) {
  EXPECT_EQ(Run({.lead = Shell("learner", "trap '' TERM; await actor.ready escaped; kill $PPID; idle"),
                 .groups = {{Shell("actor",
                                   "trap '' TERM; setsid bash -c 'sleep 600 & echo $! > pid; : > escaped; "
                                   "wait' & idle")}},
                 .lead_grace = absl::Milliseconds(50),
                 .group_grace = absl::Milliseconds(50)}),
            1);
  EXPECT_THAT(shown_, StartsWith("error: learner did not stop within 50ms"));
  EXPECT_EQ(kill(std::stoi(Contents(Path("pid"))), 0), -1);
}

TEST_F(SupervisorTest, SparesChildrenFromBefore) {
  const auto tee = Subprocess::Start({.arguments = {"sleep", "600"}}).value();
  EXPECT_EQ(Run({.lead = Shell("learner", "true")}), 0);
  EXPECT_EQ(tee->Wait(absl::ZeroDuration()), std::nullopt);
}

TEST_F(SupervisorTest, ReportExitReachesTheSupervisorOrStandardError) {
  EXPECT_EQ(ReportExit(absl::OkStatus()), 0);
  testing::internal::CaptureStdout();
  setenv(kErrorDescriptorVariable, "1", 1);
  EXPECT_EQ(ReportExit(absl::InternalError("one")), 1);
  unsetenv(kErrorDescriptorVariable);
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "error: one\n");
  testing::internal::CaptureStderr();
  EXPECT_EQ(ReportExit(absl::InternalError("two")), 1);
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "error: two\n");
}

}  // namespace
}  // namespace reprise
