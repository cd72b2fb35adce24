#ifndef DEPLOY_LOCAL_SIGNAL_PIPE_H_
#define DEPLOY_LOCAL_SIGNAL_PIPE_H_

#include <csignal>
#include <map>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"

namespace reprise {

// While it exists, SIGINT, SIGTERM, SIGHUP, SIGTSTP and SIGCHLD arrive through a pipe, so that one poll waits for them
// and for output. (signalfd needs them blocked, which children would inherit.) A process has one at a time.
class SignalPipe {
 public:
  static absl::StatusOr<std::unique_ptr<SignalPipe>> Create();
  ~SignalPipe();

  int descriptor() const { return read_end_; }
  // The numbers of the signals since the last call. It does not block.
  std::vector<int> Take() const;

 private:
  explicit SignalPipe(int read_end) : read_end_(read_end) {}

  const int read_end_;
  std::map<int, struct sigaction> previous_;
};

}  // namespace reprise

#endif  // DEPLOY_LOCAL_SIGNAL_PIPE_H_
