// Steps a second of a whole actor on one core: environment, policy, ε, tape, and the inserts into a shard that runs as
// a process of its own.
//
// usage: bench_act act/COPIES...
#include <sched.h>

#include <algorithm>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "actor/acting/collector.h"
#include "common/base/clock.h"
#include "common/base/installed_file.h"
#include "common/base/status.h"
#include "common/process/private_folder.h"
#include "common/process/subprocess.h"
#include "deploy/local/report_exit.h"
#include "learner/update/table.h"
#include "replay_server/client/tables.h"

namespace reprise {
namespace {

constexpr int kRounds = 11;
constexpr double kRoundSeconds = 0.15;
constexpr absl::Duration kTimeout = absl::Seconds(30);

// The network and the windows of `update/vector`.
v1::Assignment AssignmentFor(int copies) {
  v1::Assignment assignment;
  assignment.set_table(kTapeTable);
  v1::RunConfig& config = *assignment.mutable_config();
  config.mutable_env()->set_name("signal_match");
  config.mutable_model()->set_core(v1::CORE_LSTM);
  config.mutable_model()->set_width(128);
  config.mutable_actor()->set_env_copies(copies);
  config.mutable_replay()->set_window_rows(80);
  config.mutable_replay()->set_burn_in_rows(20);
  config.mutable_replay()->set_period_rows(40);
  config.mutable_replay()->set_ratio(0);
  return assignment;
}

absl::StatusOr<double> StepsPerSecond(Collector& collector, replay::Writer& writer) {
  const double start = SteadySeconds();
  while (SteadySeconds() < start + kRoundSeconds) {
    ABSL_RETURN_IF_ERROR(writer.WaitForRoom(kTimeout));
    ABSL_RETURN_IF_ERROR(collector.Step(kTimeout).status());
  }
  return static_cast<double>(collector.TakeReport().env_steps()) / (SteadySeconds() - start);
}

absl::Status Measure(const std::string& name, const std::string& address) {
  int copies = 0;
  if (!absl::SimpleAtoi(absl::StripPrefix(name, "act/"), &copies) || copies < 1) {
    return absl::InvalidArgumentError("unknown case " + name);
  }
  v1::Assignment assignment = AssignmentFor(copies);
  assignment.add_shard_addresses(address);
  ABSL_ASSIGN_OR_RETURN(const auto stage, Collector::OpenStage(assignment, ""));
  const v1::TableSpec table = ShardTable(assignment.config(), stage->plan());
  ABSL_RETURN_IF_ERROR(replay::CreateTable(address, table, kTimeout));
  ABSL_ASSIGN_OR_RETURN(const auto writer, Collector::OpenWriter(assignment));

  Collector collector(assignment, *stage, *writer);
  ABSL_RETURN_IF_ERROR(collector.Adopt(stage->plan().layout.InitialValues(0), {}, /*run_steps=*/0));
  std::vector<double> rates(kRounds);
  for (double& rate : rates) {
    ABSL_ASSIGN_OR_RETURN(rate, StepsPerSecond(collector, *writer));
  }
  std::ranges::sort(rates);
  absl::PrintF("{\"case\": \"%s\", \"value\": %.0f, \"unit\": \"steps/s\"}\n", name, rates[kRounds / 2]);
  return absl::OkStatus();
}

absl::Status Main(const std::vector<std::string>& cases) {
  ABSL_ASSIGN_OR_RETURN(const auto folder, PrivateFolder::Create());
  const std::string address = folder->SocketAddress("shard");
  const auto program = InstalledFile("bin/reprise-replay");
  ABSL_ASSIGN_OR_RETURN(const auto shard, Subprocess::Start({.arguments = {program, "--listen", address}}));
  // gRPC's threads, which start later, stay on this core too.
  cpu_set_t core;
  CPU_ZERO(&core);
  CPU_SET(sched_getcpu(), &core);
  if (sched_setaffinity(0, sizeof(core), &core) != 0) return absl::ErrnoToStatus(errno, "cannot keep to one core");
  for (const std::string& name : cases) ABSL_RETURN_IF_ERROR(Measure(name, address));
  return absl::OkStatus();
}

}  // namespace
}  // namespace reprise

int main(int argc, char** argv) { return reprise::ReportExit(reprise::Main({argv + 1, argv + argc})); }
