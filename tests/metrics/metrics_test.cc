#include <fcntl.h>
#include <pty.h>

#include <cmath>

#include "common/metrics/json_lines.h"
#include "common/metrics/progress.h"
#include "common/metrics/tensorboard.h"
#include "tests/python_check.h"
#include "tests/scratch.h"

namespace reprise {
namespace {

using testing::AllOf;
using testing::HasSubstr;

using MetricsTest = ScratchTest;

TEST_F(MetricsTest, PythonReadsTheLinesEvenAfterATornOne) {
  const std::filesystem::path path = Put("episodes.jsonl", R"({"length":)");
  {
    const auto writer = JsonLinesWriter::Open(path).value();
    ASSERT_EQ(writer->Write({{"big", INT64_MAX}, {"whole", 2.0}, {"third", 1.0 / 3}, {"nan", NAN}, {"inf", -INFINITY}},
                            {{"\"\\\né\u2028\xff", true}}),
              absl::OkStatus());
    for (int i = 0; i < 20000; ++i) ASSERT_EQ(writer->Write({{"i", i}}), absl::OkStatus());
  }
  EXPECT_EQ(PythonCheck(R"(
import json, sys
torn, first, *rest = open(sys.argv[1]).read().splitlines()
first = json.loads(first)
assert first == {"format_version": 1, "big": 2**63 - 1, "whole": 2, "third": 1 / 3, "nan": None, "inf": None,
                 "info": {'"\\\n\xe9\u2028\ufffd': 1}}, first
assert type(first["whole"]) is float
assert [json.loads(line)["i"] for line in rest] == list(range(20000))
)",
                        path),
            absl::OkStatus());
}

TEST_F(MetricsTest, WriteErrorsAreReturned) {
  const auto writer = JsonLinesWriter::Open("/dev/full").value();
  ASSERT_EQ(writer->Write({{"a", 1}}), absl::OkStatus());
  EXPECT_THAT(writer->Flush().message(), HasSubstr("/dev/full: No space left"));
  EXPECT_THAT(TensorBoardWriter::Open(Put("file", "")).status().message(), HasSubstr("Not a directory"));
}

TEST_F(MetricsTest, TensorBoardReadsTheScalarsOfAResumedRun) {
  ASSERT_EQ(TensorBoardWriter::Open(Path("events")).value()->Write(0, {{"eval/return", -1.5}, {"é\xff", 1}}),
            absl::OkStatus());
  ASSERT_EQ(TensorBoardWriter::Open(Path("events")).value()->Write(5000000000, {{"eval/return", 450}}),
            absl::OkStatus());
  EXPECT_EQ(PythonCheck(R"(
import sys, time
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
events = EventAccumulator(sys.argv[1]).Reload()
scalars = events.Scalars("eval/return")
assert [(s.step, s.value) for s in scalars] == [(0, -1.5), (5_000_000_000, 450)], scalars
assert abs(scalars[0].wall_time - time.time()) < 3600
assert len(events.Tags()["scalars"]) == 2 and events.file_version == 2
)",
                        Path("events")),
            absl::OkStatus());
}

Progress Example() {
  return {.seconds = 75,
          .env_steps = 1250000,
          .updates = 1400,
          .train_return = 123.4,
          .eval_return = 451,
          .best_eval_return = 480,
          .steps_per_second = 16700,
          .updates_per_second = 210,
          .replay_ratio = 12,
          .policy_lag_updates = 3.5,
          .learner_wait_share = 0.05,
          .actor_wait_share = 0.6};
}

TEST(ProgressTest, FitsEveryWidth) {
  EXPECT_EQ(FormatProgress(Example(), 200),
            "1:15  return 123  eval 451  best 480  1.25M steps (16.7k/s)  1400 updates (210/s)  ratio 12  lag 3.5  "
            "waiting: learner 5%, actors 60%");
  EXPECT_EQ(FormatProgress(Example(), 79), "1:15 ret 123 eval 451 16.7k st/s 210 up/s ratio 12 lag 3.5 wait L5% A60%");
  EXPECT_THAT(FormatProgress({.note = "filling replay"}, 79), AllOf(HasSubstr("filling replay"), HasSubstr("eval -")));
  for (int columns = 0; columns < 200; ++columns) EXPECT_LE(FormatProgress(Example(), columns).size(), columns);
}

TEST_F(MetricsTest, ProgressIsPlainAndRareInAFile) {
  const int descriptor = open(Put("stderr", "").c_str(), O_WRONLY);
  {
    ProgressDisplay display(
        {.descriptor = descriptor, .plain_period = absl::Hours(1), .log = AppendFile::Open(Path("log")).value()});
    for (int i = 0; i < 3; ++i) EXPECT_EQ(display.Show(Example()), absl::OkStatus());
    EXPECT_EQ(display.Print("saved"), absl::OkStatus());
  }
  close(descriptor);
  EXPECT_EQ(Contents(Path("stderr")), FormatProgress(Example(), 200) + "\nsaved\n");
  EXPECT_EQ(Contents(Path("log")), Contents(Path("stderr")));
}

TEST(ProgressTest, RedrawsOneLineOnATerminal) {
  setenv("TERM", "xterm", 1);
  int screen = -1, terminal = -1;
  winsize size = {.ws_row = 24, .ws_col = 40};
  ASSERT_EQ(openpty(&screen, &terminal, nullptr, nullptr, &size), 0);
  {
    ProgressDisplay display({.descriptor = terminal});
    EXPECT_EQ(display.Show(Example()), absl::OkStatus());
    EXPECT_EQ(display.Print("saved"), absl::OkStatus());
  }
  close(terminal);
  std::string shown;
  for (char c = 0; read(screen, &c, 1) == 1;) shown += c;
  close(screen);
  const std::string clear(kClearLine), line = FormatProgress(Example(), 39);
  EXPECT_EQ(shown, clear + line + clear + "saved\r\n" + line + clear);
}

}  // namespace
}  // namespace reprise
