// How long `reprise serve` takes to answer, as clients see it. Each has one copy and a TCP connection of its own, and
// sends its next step as soon as it has its action. One thread drives them all.
//
// usage: bench_serve serve/CLIENTS...
#include <fcntl.h>
#include <grpcpp/client_context.h>
#include <grpcpp/completion_queue.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <deque>
#include <filesystem>
#include <limits>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "common/base/clock.h"
#include "common/base/installed_file.h"
#include "common/base/status.h"
#include "common/checkpoint/checkpoint.h"
#include "common/config/config.h"
#include "common/process/private_folder.h"
#include "common/process/subprocess.h"
#include "common/rpc/rpc.h"
#include "common/spec/spec.h"
#include "deploy/local/report_exit.h"
#include "reprise/v1/environment.grpc.pb.h"

namespace reprise {
namespace {

constexpr double kWarmUpSeconds = 0.3;
constexpr double kSeconds = 2;
constexpr std::array<float, 4> kObservation = {0.1F, -0.2F, 0.3F, -0.4F};

v1::EnvironmentSpec Spec() {
  v1::EnvironmentSpec spec;
  *spec.add_observations()->mutable_tensor() =
      MakeTensorSpec("observation", v1::DATA_TYPE_FLOAT32, {kObservation.size()});
  spec.set_action_count(4);
  spec.set_agent_count(1);
  return spec;
}

// The core and the width of `update/vector`.
absl::Status WriteRun(const RunDirectory& directory) {
  ABSL_ASSIGN_OR_RETURN(const v1::RunConfig config,
                        LoadConfig({}, std::nullopt, {"env.name=remote", "model.core=lstm", "model.width=128"}));
  ABSL_ASSIGN_OR_RETURN(const ModelPlan plan, ModelPlan::Create(config, Spec()));
  ABSL_RETURN_IF_ERROR(directory.WriteConfig(ToYaml(config)));
  return WriteCheckpoint(directory.latest_checkpoint(), plan, plan.layout.InitialValues(0), {});
}

absl::StatusOr<std::string> ReadAddress(int descriptor) {
  std::string output;
  for (char byte = 0; read(descriptor, &byte, 1) == 1;) {
    std::string_view line = std::string_view(output).substr(output.rfind('\n') + 1);
    if (byte == '\n' && absl::ConsumePrefix(&line, "Listening on ")) return std::string(line);
    output += byte;
  }
  return absl::UnavailableError("the server did not start: " + output);
}

struct Client {
  void Send(const v1::PlayRequest& request) {
    sent = SteadySeconds();
    pending = 2;
    stream->Write(request, this);
    stream->Read(&response, this);
  }

  grpc::ClientContext context;
  std::unique_ptr<grpc::ClientAsyncReaderWriter<v1::PlayRequest, v1::PlayResponse>> stream;
  v1::PlayResponse response;
  // Operations under way. The first starts the call.
  int pending = 1;
  double sent = 0;
  int64_t messages = 0;
};

// Each step's seconds, once all clients have joined and warmed up.
absl::StatusOr<std::vector<double>> Play(const std::string& address, int count) {
  v1::PlayRequest join;
  *join.mutable_join()->mutable_spec() = Spec();
  join.mutable_join()->set_copies(1);
  v1::PlayRequest step;
  step.mutable_steps()->add_observations(kObservation.data(), sizeof(kObservation));

  grpc::CompletionQueue queue;
  std::deque<Client> clients(count);
  for (Client& client : clients) {
    client.stream = v1::EnvironmentService::NewStub(rpc::Connect(address))->AsyncPlay(&client.context, &queue, &client);
  }
  std::vector<double> latencies;
  double start = std::numeric_limits<double>::infinity();
  bool is_whole = true;
  for (int playing = count, joined = 0; playing > 0;) {
    void* tag = nullptr;
    bool ok = false;
    queue.Next(&tag, &ok);
    is_whole &= ok;
    Client& client = *static_cast<Client*>(tag);
    if (--client.pending > 0) continue;
    const double now = SteadySeconds();
    if (client.messages == 1 && ++joined == count) start = now + kWarmUpSeconds;
    if (client.sent >= start) latencies.push_back(now - client.sent);
    if (is_whole && now < start + kSeconds) {
      client.Send(client.messages++ == 0 ? join : step);
    } else {
      --playing;
    }
  }
  for (Client& client : clients) client.context.TryCancel();
  if (!is_whole || latencies.empty()) return absl::UnavailableError("the server stopped answering");
  return latencies;
}

absl::Status Measure(const std::string& name, const std::string& address) {
  int clients = 0;
  if (!absl::SimpleAtoi(absl::StripPrefix(name, "serve/"), &clients) || clients < 1) {
    return absl::InvalidArgumentError("unknown case " + name);
  }
  ABSL_ASSIGN_OR_RETURN(std::vector<double> latencies, Play(address, clients));
  std::ranges::sort(latencies);
  const size_t count = latencies.size();
  absl::PrintF("{\"case\": \"%s\", \"value\": %.3f, \"unit\": \"ms\", \"p99_ms\": %.3f, \"steps_per_second\": %.0f}\n",
               name, 1e3 * latencies[count / 2], 1e3 * latencies[count * 99 / 100],
               static_cast<double>(count) / kSeconds);
  return absl::OkStatus();
}

absl::Status Main(const std::vector<std::string>& cases) {
  ABSL_ASSIGN_OR_RETURN(const auto folder, PrivateFolder::Create());
  ABSL_RETURN_IF_ERROR(WriteRun(RunDirectory(folder->path())));
  std::array<int, 2> output{};
  if (pipe2(output.data(), O_CLOEXEC) != 0) return absl::ErrnoToStatus(errno, "cannot make a pipe");
  const auto program = InstalledFile("bin/reprise");
  ABSL_ASSIGN_OR_RETURN(const auto server, Subprocess::Start({.arguments = {program, "serve", folder->path()},
                                                              .output_descriptor = output[1]}));
  close(output[1]);
  ABSL_ASSIGN_OR_RETURN(const std::string address, ReadAddress(output[0]));
  for (const std::string& name : cases) ABSL_RETURN_IF_ERROR(Measure(name, address));
  return absl::OkStatus();
}

}  // namespace
}  // namespace reprise

int main(int argc, char** argv) { return reprise::ReportExit(reprise::Main({argv + 1, argv + argc})); }
