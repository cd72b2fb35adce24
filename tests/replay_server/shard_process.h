#ifndef TESTS_REPLAY_SERVER_SHARD_PROCESS_H_
#define TESTS_REPLAY_SERVER_SHARD_PROCESS_H_

#include <fcntl.h>
#include <unistd.h>

#include <cstdint>
#include <fstream>
#include <memory>
#include <string>
#include <vector>

#include "absl/log/absl_check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/process/subprocess.h"

namespace reprise::replay {

// A `reprise-replay` child, for tests and benchmarks.
class ShardProcess {
 public:
  // Waits for its first line.
  explicit ShardProcess(std::vector<std::string> arguments = {"--listen", "127.0.0.1:0"}) {
    int ends[2];
    ABSL_PCHECK(pipe2(ends, O_CLOEXEC) == 0);
    arguments.insert(arguments.begin(), REPRISE_REPLAY_PROGRAM);
    process_ = Subprocess::Start({.arguments = arguments, .output_descriptor = ends[1]}).value();
    close(ends[1]);
    output_ = ends[0];
    for (char next = 0; read(output_, &next, 1) == 1 && next != '\n';) first_line_ += next;
  }
  ShardProcess(const ShardProcess&) = delete;
  ShardProcess& operator=(const ShardProcess&) = delete;
  ~ShardProcess() { close(output_); }

  const Subprocess& process() const { return *process_; }
  const std::string& first_line() const { return first_line_; }
  std::string address() const { return std::string(absl::StripPrefix(first_line_, "listening on ")); }

  // Resident, and not from a file.
  int64_t MemoryBytes() const {
    int64_t pages = 0;
    int64_t resident = 0;
    int64_t shared = 0;
    std::ifstream(absl::StrCat("/proc/", process_->pid(), "/statm")) >> pages >> resident >> shared;
    return (resident - shared) * sysconf(_SC_PAGESIZE);
  }

 private:
  std::unique_ptr<Subprocess> process_;
  int output_ = -1;
  std::string first_line_;
};

}  // namespace reprise::replay

#endif  // TESTS_REPLAY_SERVER_SHARD_PROCESS_H_
