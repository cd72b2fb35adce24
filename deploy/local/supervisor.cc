#include "deploy/local/supervisor.h"

#include <poll.h>

#include <algorithm>
#include <csignal>
#include <limits>
#include <memory>
#include <optional>
#include <set>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/base/status.h"
#include "common/process/stop_signal.h"
#include "deploy/local/child.h"
#include "deploy/local/orphanage.h"
#include "deploy/local/report_exit.h"
#include "deploy/local/signal_pipe.h"

namespace reprise {
namespace {

// `timeout` and its like signal the child and then its whole group, which is one request and not two.
constexpr absl::Duration kSameRequest = absl::Milliseconds(100);

class Supervisor {
 public:
  explicit Supervisor(const SupervisorOptions& options) : options_(options) {}

  absl::Status Start() {
    ABSL_ASSIGN_OR_RETURN(signals_, SignalPipe::Create());
    if (StopRequested()) raise(SIGINT);  // It came before the pipe was there.
    ABSL_RETURN_IF_ERROR(StartGroup({options_.lead}));
    for (const std::vector<ChildOptions>& group : options_.groups) ABSL_RETURN_IF_ERROR(StartGroup(group));
    return absl::OkStatus();
  }

  void WaitForEnd() {
    const auto failed = [](const auto& child) { return child->failure().has_value(); };
    WaitUntil(absl::InfiniteFuture(),
              [&] { return !lead().running() || stop_signal_ != 0 || std::ranges::any_of(children_, failed); });
  }

  void Stop() {
    stopping_ = true;
    for (const std::vector<Child*>& group : groups_) {
      absl::Duration grace = &group == &groups_.front() ? options_.lead_grace : options_.group_grace;
      if (&group == &groups_.back()) grace = options_.last_group_grace.value_or(grace);
      for (Child* child : group) child->Terminate();
      WaitUntil(absl::Now() + grace, [&] { return kill_now_ || std::ranges::none_of(group, &Child::running); });
      if (kill_now_) return;
      for (Child* child : group) {
        if (child->running()) child->GiveUp(grace);
      }
    }
  }

  // The earliest failure that does not just follow from the run's end. The lead's always counts: it may be a failed
  // save.
  std::optional<Failure> Cause() const {
    std::optional<Failure> cause;
    for (const std::unique_ptr<Child>& child : children_) {
      const std::optional<Failure>& failure = child->failure();
      if (!failure.has_value() || (child.get() != &lead() && failure->time >= end_time_)) continue;
      if (!cause.has_value() || failure->time < cause->time) cause = failure;
    }
    return cause;
  }

  int stop_signal() const { return stop_signal_; }

 private:
  Child& lead() const { return *children_.front(); }

  absl::Status StartGroup(const std::vector<ChildOptions>& members) {
    std::vector<Child*>& group = groups_.emplace_back();
    for (const ChildOptions& member : members) {
      ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Child> child, Child::Start(member, children_.empty(), options_));
      group.push_back(child.get());
      children_.push_back(std::move(child));
    }
    return absl::OkStatus();
  }

  void WaitUntil(absl::Time deadline, absl::FunctionRef<bool()> done) {
    while (!done() && absl::Now() < deadline) {
      absl::Time wake_time = deadline;
      std::vector<pollfd> sources;
      for (const std::unique_ptr<Child>& child : children_) {
        sources.push_back({.fd = child->output(), .events = POLLIN});
        if (!stopping_) wake_time = std::min(wake_time, child->release_time());
      }
      sources.push_back({.fd = signals_->descriptor(), .events = POLLIN});
      const int64_t milliseconds = absl::ToInt64Milliseconds(wake_time - absl::Now() + absl::Milliseconds(1));
      poll(sources.data(), sources.size(),
           static_cast<int>(std::clamp<int64_t>(milliseconds, 0, std::numeric_limits<int>::max())));

      // Exits come before output: a crash is seen only now, and the errors that it caused must not seem older.
      TakeSignals();
      for (size_t i = 0; i < children_.size(); ++i) {
        if (sources[i].revents != 0) children_[i]->ReadOutput();
        if (!stopping_ && absl::Now() >= children_[i]->release_time()) children_[i]->ReleaseHeldOutput();
      }
    }
  }

  // Ctrl-Z reaches only this process's group. Returns when the shell lets the job go on.
  void Suspend() const {
    for (const std::unique_ptr<Child>& child : children_) kill(-child->pid(), SIGSTOP);
    raise(SIGSTOP);
    for (const std::unique_ptr<Child>& child : children_) kill(-child->pid(), SIGCONT);
  }

  void TakeSignals() {
    bool child_exited = false;
    for (const int number : signals_->Take()) {
      if (number == SIGCHLD) {
        child_exited = true;
      } else if (number == SIGTSTP) {
        Suspend();
      } else if (stop_signal_ == 0) {
        stop_signal_ = number;
        stop_signal_time_ = absl::Now();
        end_time_ = std::min(end_time_, stop_signal_time_);
      } else if (number != SIGHUP && absl::Now() - stop_signal_time_ > kSameRequest) {
        kill_now_ = true;
      }
    }
    if (!child_exited) return;
    const absl::Time now = absl::Now();
    std::set<pid_t> owned;
    for (const std::unique_ptr<Child>& child : children_) {
      child->CheckExit(now);
      owned.insert(child->pid());
    }
    if (!lead().running()) end_time_ = std::min(end_time_, now);
    orphanage_.Reap(owned);
  }

  const SupervisorOptions& options_;
  // Destroyed in the reverse order: children, then what they left, and only then do signals act as before.
  std::unique_ptr<SignalPipe> signals_;
  Orphanage orphanage_;
  std::vector<std::unique_ptr<Child>> children_;  // The lead is first, and a group of its own.
  std::vector<std::vector<Child*>> groups_;
  int stop_signal_ = 0;
  absl::Time stop_signal_time_;
  // When the lead exited or the user asked to stop.
  absl::Time end_time_ = absl::InfiniteFuture();
  bool stopping_ = false;
  bool kill_now_ = false;
};

}  // namespace

int Supervise(const SupervisorOptions& options) {
  Supervisor supervisor(options);
  const absl::Status started = supervisor.Start();
  if (started.ok()) supervisor.WaitForEnd();
  supervisor.Stop();
  if (!started.ok()) {
    PrintOverProgress(absl::StrCat(kErrorPrefix, started.message(), "\n"));
    return 1;
  }
  const std::optional<Failure> cause = supervisor.Cause();
  PrintOverProgress(cause.has_value() ? cause->message : "");
  if (cause.has_value()) return 1;
  return supervisor.stop_signal() == 0 ? 0 : 128 + supervisor.stop_signal();
}

}  // namespace reprise
