// reprise-replay: one replay shard.
#include <malloc.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <string>
#include <string_view>
#include <utility>

#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "common/process/stop_signal.h"
#include "replay_server/service/huge_pages.h"
#include "replay_server/service/server.h"
#include "replay_server/tables_file/tables_file.h"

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
  mallopt(M_TRIM_THRESHOLD, 2 * reprise::replay::kHeapStepBytes);
  mallopt(M_TOP_PAD, reprise::replay::kHeapStepBytes);
}

int Serve(const reprise::replay::ServerOptions& options) {
  reprise::CatchStopSignals();
  std::signal(SIGXFSZ, SIG_IGN);  // A snapshot past the limit on file size then only fails.
  // The server's threads inherit the blocked signals, so they arrive only in sigsuspend.
  sigset_t stop_signals;
  sigset_t original;
  sigemptyset(&stop_signals);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&stop_signals, number);
  pthread_sigmask(SIG_BLOCK, &stop_signals, &original);

  const auto server = reprise::replay::Server::Start(options);
  if (!server.ok()) return Fail(server.status().message());
  if (!options.address.starts_with("unix:")) std::cout << "listening on " << (*server)->address() << '\n' << std::flush;
  while (!reprise::StopRequested()) sigsuspend(&original);
  const absl::Status stopped = (*server)->Stop();
  std::_Exit(stopped.ok() ? 0 : Fail(stopped.message()));  // Freeing every row would take seconds.
}

}  // namespace

int main(int argc, char** argv) {
  TuneAllocator();
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);  // gRPC would log a failed bind a second time.

  CLI::App app("One replay shard. Its tables come from a file, from a snapshot, or from its clients.",
               "reprise-replay");
  reprise::replay::ServerOptions options{.address = "127.0.0.1:50051"};
  std::string tables_file;
  double snapshot_seconds = absl::ToDoubleSeconds(options.snapshot_every);
  app.add_option("tables", tables_file, "A file of tables")->type_name("TABLES.yaml");
  app.add_option("--listen", options.address, "HOST:PORT, where port 0 picks a free one, or unix:PATH")
      ->type_name("ADDRESS")
      ->capture_default_str();
  CLI::Option* const folder =
      app.add_option("--snapshot-dir", options.snapshot_folder,
                     "Start from the newest snapshot in this folder, and save there, also when stopped")
          ->type_name("DIR");
  app.add_option("--snapshot-seconds", snapshot_seconds, "Between snapshots; 0 saves only on request and when stopped")
      ->type_name("SECONDS")
      ->capture_default_str()
      ->needs(folder);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return error.get_exit_code() == 0 ? app.exit(error) : Fail(error.what());
  }
  if (argc == 1) return Fail("give a file of tables, or --listen ADDRESS to start with none; see --help");
  if (!(snapshot_seconds >= 0)) return Fail("--snapshot-seconds must be 0 or more");
  if (*folder && options.snapshot_folder.empty()) return Fail("--snapshot-dir is empty");
  options.snapshot_every = snapshot_seconds == 0 ? absl::InfiniteDuration() : absl::Seconds(snapshot_seconds);
  if (app.count("tables") > 0) {
    auto tables = reprise::replay::ReadTablesFile(tables_file);
    if (!tables.ok()) return Fail(tables.status().message());
    options.tables = *std::move(tables);
  }
  return Serve(options);
}
