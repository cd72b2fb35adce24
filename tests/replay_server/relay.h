#ifndef TESTS_REPLAY_SERVER_RELAY_H_
#define TESTS_REPLAY_SERVER_RELAY_H_

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <string>
#include <thread>

#include "absl/log/absl_check.h"

namespace reprise::replay {

// Passes connections from one Unix socket to another, one at a time, and cuts each when its client has sent `bytes`.
class Relay {
 public:
  Relay(const std::string& from, const std::string& to, ssize_t bytes) {
    const sockaddr_un address = Address(from);
    ABSL_PCHECK(bind(listener_, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0);
    ABSL_PCHECK(listen(listener_, 8) == 0);
    thread_ = std::thread([this, target = Address(to), bytes] {
      for (int client = 0; (client = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC)) >= 0; close(client)) {
        const int server = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (connect(server, reinterpret_cast<const sockaddr*>(&target), sizeof(target)) == 0)
          Pass(client, server, bytes);
        close(server);
      }
    });
  }

  // The client must be gone.
  ~Relay() {
    shutdown(listener_, SHUT_RDWR);
    thread_.join();
    close(listener_);
  }

  int cuts() const { return cuts_; }

 private:
  static sockaddr_un Address(const std::string& path) {
    sockaddr_un address{.sun_family = AF_UNIX};
    path.copy(address.sun_path, sizeof(address.sun_path) - 1);
    return address;
  }

  void Pass(int client, int server, ssize_t bytes) {
    std::array<pollfd, 2> ends{{{.fd = client, .events = POLLIN}, {.fd = server, .events = POLLIN}}};
    std::array<char, 1024> buffer;
    while (bytes > 0) {
      if (poll(ends.data(), 2, -1) <= 0) continue;
      const int from = ends[0].revents != 0 ? 0 : 1;
      const ssize_t got = read(ends[from].fd, buffer.data(), buffer.size());
      if (got <= 0 || send(ends[1 - from].fd, buffer.data(), got, MSG_NOSIGNAL) != got) return;
      if (from == 0) bytes -= got;
    }
    ++cuts_;
  }

  const int listener_ = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  std::atomic<int> cuts_ = 0;
  std::thread thread_;
};

}  // namespace reprise::replay

#endif  // TESTS_REPLAY_SERVER_RELAY_H_
