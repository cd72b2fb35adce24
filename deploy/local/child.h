#ifndef DEPLOY_LOCAL_CHILD_H_
#define DEPLOY_LOCAL_CHILD_H_

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/metrics/append_file.h"
#include "common/process/subprocess.h"
#include "deploy/local/supervisor.h"

namespace reprise {

// Writes to standard error, after clearing the lead's progress line.
void PrintOverProgress(std::string_view text);

struct Failure {
  absl::Time time;
  // Starts with "error: ", and ends with a line end.
  std::string message;
};

// One supervised process, and its output on the way to its log and to standard error.
class Child {
 public:
  static absl::StatusOr<std::unique_ptr<Child>> Start(const ChildOptions& options, bool is_lead,
                                                      const SupervisorOptions& supervisor);
  // Kills it.
  ~Child();

  pid_t pid() const { return process_->pid(); }
  bool running() const { return running_; }
  // To poll for reading. It is -1 once the output has ended.
  int output() const { return output_; }
  // When ReleaseHeldOutput has work to do.
  absl::Time release_time() const { return release_time_; }
  const std::optional<Failure>& failure() const { return failure_; }

  // Passes on some of the waiting output, and returns whether there was any. It does not block.
  bool ReadOutput();
  void ReleaseHeldOutput();
  // If it has exited, notes that it did so at `now`.
  void CheckExit(absl::Time now);
  void Terminate();
  // Counts it as failed, for not having stopped within `grace`.
  void GiveUp(absl::Duration grace);

 private:
  Child() = default;

  void TakeLine(std::string_view line);
  void Relay(std::string_view lines) const;
  void Fail(absl::Time time, std::string_view how);

  std::string name_;
  bool is_lead_ = false;
  absl::Duration error_hold_;
  std::filesystem::path log_path_;
  std::unique_ptr<AppendFile> log_;
  std::unique_ptr<Subprocess> process_;
  int output_ = -1;
  bool running_ = true;
  bool terminated_ = false;
  std::string unfinished_line_;
  // The output since a line that starts with "error: ", and when that came.
  std::string held_;
  absl::Time held_time_;
  absl::Time release_time_ = absl::InfiniteFuture();
  std::optional<Failure> failure_;
};

}  // namespace reprise

#endif  // DEPLOY_LOCAL_CHILD_H_
