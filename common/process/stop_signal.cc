#include "common/process/stop_signal.h"

#include <atomic>
#include <csignal>
#include <initializer_list>

namespace reprise {
namespace {

std::atomic<int> requests = 0;

}  // namespace

void CatchStopSignals() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    const auto previous = std::signal(number, [](int) { ++requests; });
    if (number == SIGHUP && previous == SIG_IGN) std::signal(number, SIG_IGN);  // Under nohup.
  }
  std::signal(SIGPIPE, SIG_IGN);
}

bool StopRequested() { return StopRequestCount() > 0; }

int StopRequestCount() { return requests.load(std::memory_order_relaxed); }

}  // namespace reprise
