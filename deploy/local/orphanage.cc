#include "deploy/local/orphanage.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <filesystem>

#include "absl/strings/numbers.h"

namespace reprise {

Orphanage::Orphanage() {
  earlier_ = NewChildren();
  prctl(PR_GET_CHILD_SUBREAPER, &was_subreaper_);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
}

Orphanage::~Orphanage() {
  // Each round hands us the children of those that it killed.
  for (bool killed = true; killed;) {
    killed = false;
    for (const pid_t child : NewChildren()) {
      if (kill(child, SIGKILL) != 0) continue;
      TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
      killed = true;
    }
  }
  prctl(PR_SET_CHILD_SUBREAPER, was_subreaper_);
}

void Orphanage::Reap(const std::set<pid_t>& owned) const {
  for (const pid_t child : NewChildren()) {
    if (!owned.contains(child)) waitpid(child, nullptr, WNOHANG);
  }
}

std::set<pid_t> Orphanage::NewChildren() const {
  std::set<pid_t> children;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; entry != end; entry.increment(error)) {
    pid_t pid = 0;
    if (!absl::SimpleAtoi(entry->path().filename().string(), &pid) || earlier_.contains(pid)) continue;
    siginfo_t info{};
    const bool is_child = waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
    if (is_child) children.insert(pid);
  }
  return children;
}

}  // namespace reprise
