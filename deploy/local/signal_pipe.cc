#include "deploy/local/signal_pipe.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>

namespace reprise {
namespace {

std::atomic<int> write_end = -1;

void Forward(int number) {
  const int saved = errno;
  const auto byte = static_cast<unsigned char>(number);
  if (number != SIGPIPE) TEMP_FAILURE_RETRY(write(write_end, &byte, 1));
  errno = saved;
}

}  // namespace

absl::StatusOr<std::unique_ptr<SignalPipe>> SignalPipe::Create() {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0) return absl::ErrnoToStatus(errno, "cannot make a pipe");
  write_end = ends[1];
  std::unique_ptr<SignalPipe> signals(new SignalPipe(ends[0]));
  struct sigaction action{};
  action.sa_handler = Forward;
  action.sa_flags = SA_RESTART | SA_NOCLDSTOP;
  // SIGPIPE is caught only so that a closed standard error does not end this process.
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGTSTP, SIGCHLD, SIGPIPE}) {
    struct sigaction& previous = signals->previous_[number];
    sigaction(number, nullptr, &previous);
    const bool under_nohup = number == SIGHUP && previous.sa_handler == SIG_IGN;
    if (!under_nohup) sigaction(number, &action, nullptr);
  }
  return signals;
}

SignalPipe::~SignalPipe() {
  for (const auto& [number, action] : previous_) sigaction(number, &action, nullptr);
  close(write_end.exchange(-1));
  close(read_end_);
}

std::vector<int> SignalPipe::Take() const {
  std::vector<int> numbers;
  for (unsigned char number = 0; read(read_end_, &number, 1) == 1;) numbers.push_back(number);
  return numbers;
}

}  // namespace reprise
