#ifndef COMMON_METRICS_PROGRESS_H_
#define COMMON_METRICS_PROGRESS_H_

#include <unistd.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "common/metrics/append_file.h"

namespace reprise {

// Takes a terminal's cursor to the start of its line, and empties the line.
inline constexpr std::string_view kClearLine = "\r\x1b[K";

struct Progress {
  double seconds = 0;
  int64_t env_steps = 0;
  int64_t updates = 0;
  std::optional<double> train_return;
  std::optional<double> eval_return;
  std::optional<double> best_eval_return;
  double steps_per_second = 0;
  double updates_per_second = 0;
  double replay_ratio = 0;
  double policy_lag_updates = 0;
  // Shares of the time, from 0 to 1.
  double learner_wait_share = 0;
  double actor_wait_share = 0;
  // Such as "filling replay".
  std::string note;
};

// One line of at most `columns` characters. Labels shrink, and then the least important figures go, to make it fit.
std::string FormatProgress(const Progress& progress, int columns);

// Whether `descriptor` is a terminal that can redraw a line.
bool CanRedraw(int descriptor);

struct ProgressOptions {
  int descriptor = STDERR_FILENO;
  // The time between two plain progress lines.
  absl::Duration plain_period = absl::Seconds(5);
  // Optional. Also takes the lasting lines and the plain progress lines.
  std::unique_ptr<AppendFile> log;
};

// Redraws one line on a terminal, and prints a plain line now and then anywhere else. Only the log's write errors are
// returned: a run outlives a closed terminal or pipe. Thread-safe.
class ProgressDisplay {
 public:
  explicit ProgressDisplay(ProgressOptions options = {});
  // Erases the redrawn line.
  ~ProgressDisplay();

  // Cheap enough to call ten times a second.
  absl::Status Show(const Progress& progress);
  // Prints `text` and a line end above the progress line.
  absl::Status Print(std::string_view text);

 private:
  const ProgressOptions options_;
  const bool redraws_;
  absl::Mutex mutex_;
  std::string drawn_ ABSL_GUARDED_BY(mutex_);
  absl::Time next_plain_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
};

}  // namespace reprise

#endif  // COMMON_METRICS_PROGRESS_H_
