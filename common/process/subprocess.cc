#include "common/process/subprocess.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"

namespace reprise {
namespace {

std::vector<char*> Pointers(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& string : strings) pointers.push_back(const_cast<char*>(string.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> OverEnvironment(const std::vector<std::string>& entries) {
  std::vector<std::string> all = entries;
  for (char** inherited = environ; *inherited != nullptr; ++inherited) {
    const std::string_view name(*inherited, std::strcspn(*inherited, "=") + 1);
    if (std::ranges::none_of(entries, [&](const std::string& entry) { return entry.starts_with(name); })) {
      all.emplace_back(*inherited);
    }
  }
  return all;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Subprocess>> Subprocess::Start(const SubprocessOptions& options) {
  const std::vector<std::string> entries = OverEnvironment(options.environment);
  const std::vector<char*> environment = Pointers(entries);
  const std::vector<char*> arguments = Pointers(options.arguments);
  const int output = options.output_descriptor < 0 ? STDERR_FILENO : options.output_descriptor;
  const std::string failure = absl::StrCat("cannot start '", options.arguments[0], "'");
  const pid_t parent = getpid();

  // posix_spawn cannot ask for a signal on the parent's death. The pipe carries errno back, or closes at exec.
  int report[2];
  if (pipe2(report, O_CLOEXEC) != 0) return absl::ErrnoToStatus(errno, failure);
  const pid_t pid = fork();
  if (pid == 0) {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != parent) _exit(1);
    if (!options.foreground) {
      setpgid(0, 0);
      dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
      dup2(output, STDOUT_FILENO);
      dup2(output, STDERR_FILENO);
    }
    execvpe(arguments[0], arguments.data(), environment.data());
    const int error = errno;
    _exit(write(report[1], &error, sizeof(error)) < 0 ? 2 : 1);
  }
  int error = pid < 0 ? errno : 0;
  close(report[1]);
  std::unique_ptr<Subprocess> child(pid < 0 ? nullptr : new Subprocess(pid));
  TEMP_FAILURE_RETRY(read(report[0], &error, sizeof(error)));
  close(report[0]);
  if (error != 0) return absl::ErrnoToStatus(error, failure);
  return child;
}

Subprocess::~Subprocess() {
  kill(-pid_, SIGKILL);
  kill(pid_, SIGKILL);  // One in the foreground leads no group.
  TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
}

void Subprocess::Terminate() const { kill(pid_, SIGTERM); }

std::optional<absl::Status> Subprocess::Wait(absl::Duration timeout) const {
  const absl::Time deadline = absl::Now() + timeout;
  siginfo_t info{};
  while (waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid == 0) {
    if (absl::Now() >= deadline) return std::nullopt;
    absl::SleepFor(absl::Milliseconds(2));
  }
  if (info.si_code != CLD_EXITED) {
    return absl::AbortedError(
        absl::StrCat("was ended by signal ", info.si_status, " (", strsignal(info.si_status), ")"));
  }
  if (info.si_status != 0) return absl::AbortedError(absl::StrCat("exited with code ", info.si_status));
  return absl::OkStatus();
}

}  // namespace reprise
