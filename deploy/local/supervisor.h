#ifndef DEPLOY_LOCAL_SUPERVISOR_H_
#define DEPLOY_LOCAL_SUPERVISOR_H_

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"

namespace reprise {

struct ChildOptions {
  // Such as "actor-0". It names the log and prefixes the child's lines.
  std::string name;
  // As in SubprocessOptions.
  std::vector<std::string> arguments;
  std::vector<std::string> environment;
};

struct SupervisorOptions {
  // The run lasts as long as this child. It writes straight to this process's standard error, and must end through
  // ReportExit. For its notices to be logged too, it gives its ProgressDisplay the file `logs`/NAME.log.
  ChildOptions lead;
  // The other children. After the lead has gone, each group is stopped before the next: actors first, shards last.
  std::vector<std::vector<ChildOptions>> groups;
  // Takes NAME.log for each child, appended to. It is made if need be.
  std::filesystem::path logs;
  // The time from SIGTERM to SIGKILL, for the lead, which saves meanwhile, and for each group.
  absl::Duration lead_grace = absl::Seconds(60);
  absl::Duration group_grace = absl::Seconds(5);
  // The last group's instead, if it has more to save.
  std::optional<absl::Duration> last_group_grace;
  // Output from a line that starts with "error: " on is held back as the child's last words. If the child outlives
  // them by this long, they were only a print.
  absl::Duration error_hold = absl::Seconds(5);
};

// Runs the children until the lead exits, another child fails, or SIGINT, SIGTERM or SIGHUP arrives; then stops them
// all, the lead first. A second SIGINT or SIGTERM kills at once. No descendant outlives the call.
//
// Returns the exit code: 1 after a failure, else 128 + the signal's number after a signal, else 0. Only the earliest
// failure is printed, last of all, so a role should report its error before it closes what others depend on.
// It takes over those signals and SIGCHLD while it runs, so a process makes one call at a time.
int Supervise(const SupervisorOptions& options);

}  // namespace reprise

#endif  // DEPLOY_LOCAL_SUPERVISOR_H_
