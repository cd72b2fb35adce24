#include "actor/acting/learner_link.h"

#include <atomic>
#include <chrono>
#include <iostream>
#include <thread>
#include <utility>

#include "absl/strings/cord.h"
#include "absl/synchronization/mutex.h"
#include "common/base/status.h"
#include "common/process/stop_signal.h"
#include "common/rpc/rpc.h"
#include "reprise/v1/learner.grpc.pb.h"

namespace reprise {
namespace {

constexpr absl::Duration kPatience = absl::Milliseconds(100);
constexpr int kTriesBeforeNotice = 100;

bool WaitForConnection(grpc::Channel& channel, const std::string& address, absl::FunctionRef<bool()> give_up) {
  for (int tries = 1; !give_up(); ++tries) {
    if (channel.WaitForConnected(absl::ToChronoTime(absl::Now() + kPatience))) return true;
    if (tries == kTriesBeforeNotice) std::cerr << "still waiting for the learner at " + address + "\n";
  }
  return false;
}

class Link : public LearnerLink {
 public:
  Link(const std::shared_ptr<grpc::Channel>& channel, std::string address)
      : address_(std::move(address)),
        stub_(v1::LearnerService::NewStub(channel)),
        stream_(stub_->Join(&context_)),
        reader_([this] { Read(); }) {}

  ~Link() override {
    if (!end_) stream_->WritesDone();
    {
      // The last report may still be on its way.
      const absl::MutexLock lock(mutex_);
      const auto ended = [this] { return has_ended(); };
      mutex_.AwaitWithTimeout(absl::Condition(&ended), absl::Seconds(1));
    }
    context_.TryCancel();
  }

  // False if the stream ended first.
  bool AwaitAssignment() {
    const absl::MutexLock lock(mutex_);
    const auto answered = [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return is_assigned_ || has_ended(); };
    while (!StopRequested() && !mutex_.AwaitWithTimeout(absl::Condition(&answered), kPatience)) continue;
    return is_assigned_;
  }

  const v1::Assignment& assignment() const override { return assignment_; }

  void Send(const v1::JoinRequest& message) override {
    if (!has_ended()) stream_->Write(message);
  }

  Orders Take(absl::Duration timeout) override {
    const auto any = [this] { return has_orders_.load() || has_ended(); };
    if (timeout == absl::ZeroDuration() && !any()) return {};
    const absl::MutexLock lock(mutex_);
    mutex_.AwaitWithTimeout(absl::Condition(&any), timeout);
    has_orders_ = false;
    Orders orders = std::exchange(orders_, {});
    if (has_ended() && !end_) {
      failure_.Update(rpc::FromGrpc(stream_->Finish()));
      const bool lost = absl::IsUnavailable(failure_) || absl::IsCancelled(failure_);
      end_ = WithContext(failure_, (lost ? "lost the learner at " : "refused by the learner at ") + address_);
    }
    orders.end = end_;
    return orders;
  }

  bool has_ended() const override { return has_ended_; }

 private:
  void Read() {
    absl::Cord received;
    absl::Status failure;
    for (v1::JoinResponse response; failure.ok() && stream_->Read(&response);) {
      if (response.has_parameters()) {
        failure = AddChunk(response.parameters(), received);
        continue;
      }
      const absl::MutexLock lock(mutex_);
      if (response.has_assignment() && !std::exchange(is_assigned_, true)) assignment_ = response.assignment();
      if (response.has_turn()) orders_.turn = response.turn();
      if (response.has_allowance()) orders_.allowance = response.allowance();
      has_orders_ = true;
    }
    if (!failure.ok()) context_.TryCancel();
    const absl::MutexLock lock(mutex_);
    failure_ = failure;
    has_ended_ = true;
  }

  absl::Status AddChunk(const v1::ParameterChunk& chunk, absl::Cord& received) {
    if (chunk.offset_bytes() != received.size() || received.size() + chunk.data().size() > chunk.total_bytes() ||
        chunk.total_bytes() % sizeof(float) != 0) {
      return absl::DataLossError("its chunks of parameters do not fit together");
    }
    received.Append(chunk.data());
    if (received.size() < chunk.total_bytes()) return absl::OkStatus();
    Parameters parameters{.version = chunk.version(),
                          .values = std::vector<float>(received.size() / sizeof(float)),
                          .env_steps = chunk.env_steps()};
    std::ignore = absl::CopyCordToSpan(std::exchange(received, {}),
                                       {reinterpret_cast<char*>(parameters.values.data()), chunk.total_bytes()});
    const absl::MutexLock lock(mutex_);
    orders_.parameters = std::move(parameters);
    has_orders_ = true;
    return absl::OkStatus();
  }

  const std::string address_;
  grpc::ClientContext context_;
  const std::unique_ptr<v1::LearnerService::Stub> stub_;
  const std::unique_ptr<grpc::ClientReaderWriter<v1::JoinRequest, v1::JoinResponse>> stream_;
  std::optional<absl::Status> end_;

  absl::Mutex mutex_;
  // Written once, before `is_assigned_` is seen.
  v1::Assignment assignment_;
  bool is_assigned_ ABSL_GUARDED_BY(mutex_) = false;
  Orders orders_ ABSL_GUARDED_BY(mutex_);
  absl::Status failure_ ABSL_GUARDED_BY(mutex_);
  // Written under the mutex, and also read without it.
  std::atomic<bool> has_orders_ = false;
  std::atomic<bool> has_ended_ = false;
  std::jthread reader_;
};

}  // namespace

void LearnerLink::SendSpec(const v1::EnvironmentSpec& spec) {
  v1::JoinRequest request;
  *request.mutable_spec() = spec;
  Send(request);
}

absl::StatusOr<std::unique_ptr<LearnerLink>> LearnerLink::Join(const std::string& address, v1::Role role,
                                                               absl::FunctionRef<bool()> give_up) {
  const std::shared_ptr<grpc::Channel> channel = rpc::Connect(address);
  while (WaitForConnection(*channel, address, give_up)) {
    auto link = std::make_unique<Link>(channel, address);
    v1::JoinRequest hello;
    hello.mutable_hello()->set_role(role);
    link->Send(hello);
    if (link->AwaitAssignment()) return link;
    const absl::Status end = link->Take(absl::ZeroDuration()).end.value_or(absl::OkStatus());
    if (end.ok()) break;
    // A learner that was just going down may come back.
    if (!absl::IsUnavailable(end) && !absl::IsCancelled(end)) return end;
    absl::SleepFor(kPatience);
  }
  return nullptr;
}

}  // namespace reprise
