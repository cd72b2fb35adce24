#include "actor/remote/python_hosts.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/base/installed_file.h"
#include "common/base/status.h"
#include "reprise/v1/host.pb.h"

namespace reprise {
namespace {

constexpr int kMaxHosts = 1024;
// What python/reprise/host/__main__.py exits with if it cannot import what it needs.
constexpr std::string_view kMissingPackageExit = "exited with code 69";
constexpr std::string_view kInterpreterHint =
    "Set REPRISE_PYTHON to a Python that has grpcio, protobuf, numpy and gymnasium";

std::string Variable(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value == nullptr || *value == '\0' ? otherwise : value;
}

std::vector<std::string> HostEnvironment() {
  const std::string inherited = Variable("PYTHONPATH", "");
  std::vector<std::string> entries = {
      absl::StrCat("PYTHONPATH=", InstalledFile("python").string(), inherited.empty() ? "" : ":", inherited)};
  // Each library would start a thread for every core, in every host. The others fall back on this one's value.
  entries.push_back("OMP_NUM_THREADS=" + Variable("OMP_NUM_THREADS", "1"));
  // gRPC would log on the user's terminal, and stall an environment that starts a process.
  entries.push_back("GRPC_VERBOSITY=" + Variable("GRPC_VERBOSITY", "NONE"));
  entries.push_back("GRPC_ENABLE_FORK_SUPPORT=" + Variable("GRPC_ENABLE_FORK_SUPPORT", "0"));
  return entries;
}

absl::Status WriteTask(const v1::HostTask& task, const std::filesystem::path& path) {
  std::ofstream file(path, std::ios::binary);
  if (task.SerializeToOstream(&file) && file.flush()) return absl::OkStatus();
  return absl::UnavailableError("cannot write " + path.string());
}

}  // namespace

PythonHosts::PythonHosts(std::string name)
    : name_(std::move(name)), interpreter_(Variable("REPRISE_PYTHON", "python3")) {}

absl::StatusOr<std::unique_ptr<PythonHosts>> PythonHosts::Start(const PoolOptions& options, const PrivateFolder& folder,
                                                                const std::string& address) {
  const int share = options.env.copies_per_process() > 0 ? options.env.copies_per_process() : options.copies;
  if (options.copies < 1 || (options.copies - 1) / share >= kMaxHosts) {
    return absl::InvalidArgumentError(absl::StrCat("an actor runs 1 to ", kMaxHosts, " Python processes, but has ",
                                                   options.copies, " copies at env.copies_per_process=", share));
  }
  const std::vector<std::string> environment = HostEnvironment();
  std::unique_ptr<PythonHosts> all(new PythonHosts(options.env.name()));
  v1::HostTask task;
  task.set_address(address);
  *task.mutable_env() = options.env;
  task.set_evaluation(options.evaluation);
  task.set_wants_state(options.wants_state);
  task.set_foreground(options.foreground);
  for (int done = 0; done < options.copies; done += task.seeds_size()) {
    task.set_host(static_cast<int>(all->hosts_.size()));
    task.set_first_copy(options.first_copy + done);
    task.set_render(options.render && done == 0);
    task.clear_seeds();
    for (int copy = 0; copy < std::min(share, options.copies - done); ++copy) {
      task.add_seeds(ClientSeed(CopySeed(options, task.first_copy() + copy)));
    }
    const std::filesystem::path path = folder.path() / absl::StrCat("host-", task.host());
    ABSL_RETURN_IF_ERROR(WriteTask(task, path));
    auto process = Subprocess::Start({.arguments = {all->interpreter_, "-u", "-m", "reprise.host", path},
                                      .environment = environment,
                                      .foreground = options.foreground});
    if (!process.ok()) {
      return absl::FailedPreconditionError(absl::StrCat(process.status().message(), ". ", kInterpreterHint));
    }
    all->hosts_.push_back({task.first_copy(), task.seeds_size(), *std::move(process)});
  }
  return all;
}

PythonHosts::~PythonHosts() {
  WaitForAll(absl::Milliseconds(500));
  // Interrupts one that is still starting or stepping. One that is already closing ignores it.
  for (const Host& host : hosts_) host.process->Terminate();
  WaitForAll(absl::Seconds(3));
}

void PythonHosts::WaitForAll(absl::Duration timeout) const {
  const absl::Time deadline = absl::Now() + timeout;
  for (const Host& host : hosts_) host.process->Wait(deadline - absl::Now());
}

absl::Status PythonHosts::CheckAlive() const {
  for (const Host& host : hosts_) {
    if (const auto exit = host.process->Wait(absl::ZeroDuration())) return Ended(host, *exit);
  }
  return absl::OkStatus();
}

absl::Status PythonHosts::ExplainLoss(int host) const {
  const auto exit = hosts_[host].process->Wait(absl::Seconds(2));
  return Ended(hosts_[host], exit.value_or(absl::AbortedError("closed its connection")));
}

absl::Status PythonHosts::Ended(const Host& host, const absl::Status& exit) const {
  if (exit.message() == kMissingPackageExit) {
    return absl::FailedPreconditionError(absl::StrCat("'", interpreter_, "' lacks a package. ", kInterpreterHint));
  }
  return absl::AbortedError(absl::StrCat("environment '", name_, "': the process (", interpreter_, ") of copies ",
                                         host.first_copy, " to ", host.first_copy + host.copies - 1, " ",
                                         exit.ok() ? "exited" : exit.message()));
}

}  // namespace reprise
