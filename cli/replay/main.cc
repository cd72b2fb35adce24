// reprise-replay: one replay shard.
#include <malloc.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <iostream>
#include <string>
#include <string_view>

#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "common/process/stop_signal.h"
#include "replay_server/service/server.h"

namespace {

int Fail(std::string_view message) {
  std::cerr << "error: " << message << '\n';
  return 1;
}

void TuneAllocator() {
  // Any of gRPC's threads may store a row. With an arena each, every one could grow to the table's capacity.
  mallopt(M_ARENA_MAX, 1);
  // Batches then reuse warm pages.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
}

int Serve(const std::string& address) {
  reprise::CatchStopSignals();
  // The server's threads inherit the blocked signals, so they arrive only in sigsuspend.
  sigset_t stop_signals;
  sigset_t original;
  sigemptyset(&stop_signals);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&stop_signals, number);
  pthread_sigmask(SIG_BLOCK, &stop_signals, &original);

  const auto server = reprise::replay::Server::Start(address);
  if (!server.ok()) return Fail(server.status().message());
  if (!address.starts_with("unix:")) std::cout << "listening on " << (*server)->address() << '\n' << std::flush;
  while (!reprise::StopRequested()) sigsuspend(&original);
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  TuneAllocator();
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);  // gRPC would log a failed bind a second time.

  CLI::App app("One replay shard. It starts with no tables: its clients create them.", "reprise-replay");
  std::string address;
  app.add_option("--listen", address, "HOST:PORT, where port 0 picks a free one, or unix:PATH")
      ->type_name("ADDRESS")
      ->required();
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return error.get_exit_code() == 0 ? app.exit(error) : Fail(error.what());
  }
  return Serve(address);
}
