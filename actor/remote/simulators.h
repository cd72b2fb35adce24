#ifndef ACTOR_REMOTE_SIMULATORS_H_
#define ACTOR_REMOTE_SIMULATORS_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "actor/remote/remote_arguments.h"
#include "common/process/subprocess.h"

namespace reprise {

// The processes of `env.args.command`. They end with the thread that tends them.
class Simulators {
 public:
  Simulators(const RemoteArguments& arguments, int actor, const std::string& address);
  // Gives them a few seconds to end, and kills them with all that they started.
  ~Simulators();

  // Starts each that is not running, after a pause if it failed. It is an error if one has ended several times in a
  // row with no client making progress meanwhile. `last_progress` is when one last did.
  absl::Status Tend(absl::Time last_progress);

 private:
  struct Slot {
    SubprocessOptions options;
    std::unique_ptr<Subprocess> process;
    // In the future during a pause.
    absl::Time start_time;
    int failures = 0;
  };

  void WaitForAll(absl::Duration timeout) const;

  std::vector<Slot> slots_;
};

}  // namespace reprise

#endif  // ACTOR_REMOTE_SIMULATORS_H_
