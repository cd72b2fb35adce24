#ifndef COMMON_PROCESS_SUBPROCESS_H_
#define COMMON_PROCESS_SUBPROCESS_H_

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace reprise {

struct SubprocessOptions {
  // The first is the program, looked up in PATH if it has no slash.
  std::vector<std::string> arguments;
  // NAME=VALUE entries laid over this process's environment.
  std::vector<std::string> environment;
  // Takes the child's standard output and error. With -1 both go to this process's standard error.
  int output_descriptor = -1;
  // Keeps this process's group, input and output instead, so that the child can read from the terminal.
  bool foreground = false;
};

// A child in a process group of its own, so that Ctrl-C reaches only its parent. It gets SIGTERM when the thread
// that started it ends. Not thread-safe.
class Subprocess {
 public:
  static absl::StatusOr<std::unique_ptr<Subprocess>> Start(const SubprocessOptions& options);
  // Kills the child's whole group.
  ~Subprocess();

  pid_t pid() const { return pid_; }
  void Terminate() const;
  // Nothing while it runs, OK after exit code 0, and otherwise an error such as "exited with code 1".
  std::optional<absl::Status> Wait(absl::Duration timeout) const;

 private:
  explicit Subprocess(pid_t pid) : pid_(pid) {}

  // Reaped only by the destructor, so the number cannot pass to another process before that.
  const pid_t pid_;
};

}  // namespace reprise

#endif  // COMMON_PROCESS_SUBPROCESS_H_
