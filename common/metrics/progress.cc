#include "common/metrics/progress.h"

#include <sys/ioctl.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "common/tensor_file/atomic_file.h"

namespace reprise {
namespace {

// About three digits: 0.953, 12.5, 451, 1250, 12.5k, 1.25M.
std::string Number(double value) {
  if (std::abs(value) >= 999.5e6) return absl::StrFormat("%.3gG", value / 1e9);
  if (std::abs(value) >= 999.5e3) return absl::StrFormat("%.3gM", value / 1e6);
  if (std::abs(value) >= 1e4) return absl::StrFormat("%.3gk", value / 1e3);
  return std::abs(value) >= 100 ? absl::StrFormat("%.0f", value) : absl::StrFormat("%.3g", value);
}

std::string Number(const std::optional<double>& value) { return value.has_value() ? Number(*value) : "-"; }

std::string Clock(double seconds) {
  const int64_t whole = absl::ToInt64Seconds(absl::Seconds(seconds));
  if (whole < 3600) return absl::StrFormat("%d:%02d", whole / 60, whole % 60);
  return absl::StrFormat("%d:%02d:%02d", whole / 3600, whole / 60 % 60, whole % 60);
}

struct Part {
  std::string full;
  std::string brief;
  // Where the line is too long, parts with higher numbers go first.
  int rank;
};

std::vector<Part> Parts(const Progress& progress) {
  const std::string steps = Number(static_cast<double>(progress.env_steps));
  const std::string updates = Number(static_cast<double>(progress.updates));
  const std::string step_rate = Number(progress.steps_per_second);
  const std::string update_rate = Number(progress.updates_per_second);
  const std::string eval = Number(progress.eval_return);
  const std::string ratio = "ratio " + Number(progress.replay_ratio);
  const std::string lag = absl::StrFormat("lag %.1f", progress.policy_lag_updates);
  const double learner_waits = 100 * progress.learner_wait_share;
  const double actors_wait = 100 * progress.actor_wait_share;
  std::vector<Part> parts = {
      {Clock(progress.seconds), Clock(progress.seconds), 0},
      {progress.note, progress.note, 0},
      {"return " + Number(progress.train_return), "ret " + Number(progress.train_return), 0},
      {"eval " + eval, "eval " + eval, 1},
      {progress.best_eval_return.has_value() ? "best " + Number(progress.best_eval_return) : "", "", 7},
      {absl::StrCat(steps, " steps (", step_rate, "/s)"), step_rate + " st/s", 2},
      {absl::StrCat(updates, " updates (", update_rate, "/s)"), update_rate + " up/s", 3},
      {ratio, ratio, 5},
      {lag, lag, 6},
      {absl::StrFormat("waiting: learner %.0f%%, actors %.0f%%", learner_waits, actors_wait),
       absl::StrFormat("wait L%.0f%% A%.0f%%", learner_waits, actors_wait), 4}};
  for (Part& part : parts) {
    if (part.brief.empty()) part.brief = part.full;
  }
  std::erase_if(parts, [](const Part& part) { return part.full.empty(); });
  return parts;
}

std::string Join(const std::vector<Part>& parts, std::string Part::* form, std::string_view gap) {
  std::string line;
  for (const Part& part : parts) absl::StrAppend(&line, line.empty() ? "" : gap, part.*form);
  return line;
}

int Columns(int descriptor) {
  winsize size{};
  ioctl(descriptor, TIOCGWINSZ, &size);
  return size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

std::string FormatProgress(const Progress& progress, int columns) {
  std::vector<Part> parts = Parts(progress);
  std::string line = Join(parts, &Part::full, "  ");
  if (std::ssize(line) > columns) line = Join(parts, &Part::brief, "  ");
  while (std::ssize(line) > columns) {
    line = Join(parts, &Part::brief, " ");
    const auto least = std::ranges::max_element(parts, {}, &Part::rank);
    if (least->rank == 0) break;
    parts.erase(least);
  }
  return line.substr(0, std::max(columns, 0));
}

bool CanRedraw(int descriptor) {
  const char* terminal = std::getenv("TERM");
  return isatty(descriptor) == 1 && (terminal == nullptr || std::string_view(terminal) != "dumb");
}

ProgressDisplay::ProgressDisplay(ProgressOptions options)
    : options_(std::move(options)), redraws_(CanRedraw(options_.descriptor)) {}

ProgressDisplay::~ProgressDisplay() {
  if (!drawn_.empty()) WriteFully(options_.descriptor, kClearLine);
}

absl::Status ProgressDisplay::Show(const Progress& progress) {
  const absl::MutexLock lock(mutex_);
  if (redraws_) {
    // The last column stays empty, because some terminals wrap as soon as it is written.
    drawn_ = FormatProgress(progress, Columns(options_.descriptor) - 1);
    WriteFully(options_.descriptor, absl::StrCat(kClearLine, drawn_));
  }
  if (absl::Now() < next_plain_) return absl::OkStatus();
  next_plain_ = absl::Now() + options_.plain_period;
  const std::string line = FormatProgress(progress, std::numeric_limits<int>::max()) + "\n";
  if (!redraws_) WriteFully(options_.descriptor, line);
  return options_.log == nullptr ? absl::OkStatus() : options_.log->Append(line);
}

absl::Status ProgressDisplay::Print(std::string_view text) {
  const absl::MutexLock lock(mutex_);
  WriteFully(options_.descriptor, absl::StrCat(redraws_ ? kClearLine : "", text, "\n", drawn_));
  return options_.log == nullptr ? absl::OkStatus() : options_.log->Append(absl::StrCat(text, "\n"));
}

}  // namespace reprise
