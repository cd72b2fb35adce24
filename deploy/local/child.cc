#include "deploy/local/child.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "common/base/status.h"
#include "common/metrics/progress.h"
#include "common/tensor_file/atomic_file.h"
#include "deploy/local/report_exit.h"

namespace reprise {
namespace {

constexpr size_t kReadBytes = size_t{16} * 1024;
constexpr size_t kLongestLineBytes = size_t{64} * 1024;
constexpr size_t kMostHeldBytes = size_t{256} * 1024;
// More than a pipe holds, and yet an end where a grandchild goes on writing.
constexpr int kMostFinalReads = 64;

}  // namespace

void PrintOverProgress(std::string_view text) {
  WriteFully(STDERR_FILENO, absl::StrCat(CanRedraw(STDERR_FILENO) ? kClearLine : "", text));
}

absl::StatusOr<std::unique_ptr<Child>> Child::Start(const ChildOptions& options, bool is_lead,
                                                    const SupervisorOptions& supervisor) {
  std::unique_ptr<Child> child(new Child());
  child->name_ = options.name;
  child->is_lead_ = is_lead;
  child->error_hold_ = is_lead ? absl::InfiniteDuration() : supervisor.error_hold;
  child->log_path_ = supervisor.logs / (options.name + ".log");
  ABSL_ASSIGN_OR_RETURN(child->log_, AppendFile::Open(child->log_path_));
  ABSL_RETURN_IF_ERROR(child->log_->EndTornLine());

  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return absl::ErrnoToStatus(errno, "cannot make a pipe for " + options.name);
  const absl::Cleanup close_write_end = [&ends] { close(ends[1]); };
  child->output_ = ends[0];
  fcntl(ends[0], F_SETFL, O_NONBLOCK);
  SubprocessOptions process{.arguments = options.arguments, .environment = options.environment};
  if (is_lead) {
    fcntl(ends[1], F_SETFD, 0);
    process.environment.push_back(absl::StrCat(kErrorDescriptorVariable, "=", ends[1]));
  } else {
    process.output_descriptor = ends[1];
  }
  ABSL_ASSIGN_OR_RETURN(child->process_, Subprocess::Start(process));
  return child;
}

Child::~Child() {
  if (output_ >= 0) close(output_);
}

bool Child::ReadOutput() {
  if (output_ < 0) return false;
  std::array<char, kReadBytes> buffer;
  const ssize_t count = read(output_, buffer.data(), buffer.size());
  if (count == 0) {
    close(output_);
    output_ = -1;
  }
  if (count <= 0) return false;
  const std::string_view bytes(buffer.data(), count);
  log_->Append(bytes).IgnoreError();  // The user sees the output anyway, and the lead reports a full disk.
  for (const char c : bytes) {
    if (c != '\n') unfinished_line_ += c;
    if (c == '\n' || unfinished_line_.size() == kLongestLineBytes) {
      TakeLine(unfinished_line_);
      unfinished_line_.clear();
    }
  }
  return true;
}

void Child::TakeLine(std::string_view line) {
  if (held_.size() > kMostHeldBytes) ReleaseHeldOutput();
  if (held_.empty() && !line.starts_with(kErrorPrefix)) {
    Relay(line);
    return;
  }
  if (held_.empty()) {
    held_time_ = absl::Now();
    release_time_ = held_time_ + error_hold_;
  }
  absl::StrAppend(&held_, line, "\n");
}

void Child::ReleaseHeldOutput() {
  if (!held_.empty()) Relay(absl::StripSuffix(held_, "\n"));
  held_.clear();
  release_time_ = absl::InfiniteFuture();
}

void Child::Relay(std::string_view lines) const {
  std::string text;
  for (const std::string_view line : absl::StrSplit(lines, '\n')) absl::StrAppend(&text, "[", name_, "] ", line, "\n");
  PrintOverProgress(text);
}

void Child::CheckExit(absl::Time now) {
  if (!running_) return;
  const std::optional<absl::Status> exit = process_->Wait(absl::ZeroDuration());
  if (!exit.has_value()) return;
  running_ = false;
  for (int reads = 0; reads < kMostFinalReads && ReadOutput();) ++reads;
  if (!unfinished_line_.empty()) TakeLine(unfinished_line_);
  unfinished_line_.clear();
  if (exit->ok()) {
    ReleaseHeldOutput();
    return;
  }

  siginfo_t info{};
  waitid(P_PID, pid(), &info, WEXITED | WNOWAIT);
  const bool signalled = info.si_code != CLD_EXITED;
  if (signalled && info.si_status == SIGTERM && terminated_ && held_.empty()) return;
  Fail(now,
       absl::StrCat(exit->message(), signalled && info.si_status == SIGKILL ? ", perhaps for lack of memory" : ""));
}

void Child::Terminate() {
  if (running_) process_->Terminate();
  terminated_ = true;
}

void Child::GiveUp(absl::Duration grace) {
  kill(-pid(), SIGKILL);
  running_ = false;
  Fail(absl::Now(), absl::StrCat("did not stop within ", absl::FormatDuration(grace), ", and was killed"));
}

void Child::Fail(absl::Time time, std::string_view how) {
  if (!held_.empty()) {  // Its own words say more than how it ended.
    if (!is_lead_) held_.insert(kErrorPrefix.size(), name_ + ": ");
    failure_ = {.time = held_time_, .message = std::exchange(held_, "")};
    return;
  }
  const std::string message = absl::StrCat(kErrorPrefix, name_, " ", how);
  log_->Append(message + "\n").IgnoreError();
  // A process's sockets close before its exit shows, so on a busy machine others may miss the lead first.
  if (is_lead_) time -= absl::Seconds(1);
  failure_ = {.time = time, .message = absl::StrCat(message, "; its log is ", log_path_.string(), "\n")};
}

}  // namespace reprise
