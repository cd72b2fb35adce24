#include "learner/actor_hub.h"

#include <deque>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/synchronization/mutex.h"
#include "common/base/status.h"
#include "common/rpc/rpc.h"
#include "reprise/v1/learner.grpc.pb.h"

namespace reprise {
namespace {

constexpr size_t kChunkBytes = 1 << 20;
// A peer is not read from while this many of its messages wait to be taken.
constexpr int kMaxUntakenMessages = 64;

class Hub : public ActorHub, public v1::LearnerService::CallbackService {
 public:
  absl::Status Start(const std::string& address) {
    ABSL_ASSIGN_OR_RETURN(server_, rpc::Server::Start(address, this));
    return absl::OkStatus();
  }

  ~Hub() override {
    {
      const absl::MutexLock lock(mutex_);
      closing_ = true;
      for (const auto& [peer, stream] : streams_) stream->End(grpc::Status::OK);
      const auto all_gone = [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return streams_.empty(); };
      mutex_.AwaitWithTimeout(absl::Condition(&all_gone), absl::Seconds(2));
    }
    server_.reset();
  }

  const std::string& address() const override { return server_->address(); }

  std::vector<Event> Take(absl::Duration timeout) override {
    const auto any = [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return !events_.empty(); };
    const absl::MutexLock lock(mutex_);
    if (timeout > absl::ZeroDuration()) mutex_.AwaitWithTimeout(absl::Condition(&any), timeout);
    for (const Event& event : events_) {
      if (const auto found = streams_.find(event.peer); found != streams_.end()) found->second->Taken();
    }
    return std::exchange(events_, {});
  }

  void Send(Peer peer, v1::JoinResponse message) override {
    const absl::MutexLock lock(mutex_);
    if (const auto found = streams_.find(peer); found != streams_.end()) found->second->Send(std::move(message));
  }

  void Offer(Peer peer, const ParameterSet& parameters) override {
    const absl::MutexLock lock(mutex_);
    if (const auto found = streams_.find(peer); found != streams_.end()) found->second->Offer(parameters);
  }

  void Dismiss(Peer peer, const absl::Status& status) override {
    const absl::MutexLock lock(mutex_);
    if (const auto found = streams_.find(peer); found != streams_.end()) found->second->End(rpc::ToGrpc(status));
  }

  grpc::ServerBidiReactor<v1::JoinRequest, v1::JoinResponse>* Join(grpc::CallbackServerContext* /*context*/) override {
    const absl::MutexLock lock(mutex_);
    auto* stream = new Stream(*this, next_peer_);
    streams_[next_peer_++] = stream;
    if (closing_) stream->End(grpc::Status::OK);
    return stream;
  }

 private:
  // The hub's mutex guards all of it. It deletes itself when gRPC is done with it.
  class Stream : public grpc::ServerBidiReactor<v1::JoinRequest, v1::JoinResponse> {
   public:
    Stream(Hub& hub, Peer peer) : hub_(hub), peer_(peer) { StartRead(&request_); }

    void Taken() {
      if (std::exchange(untaken_, 0) == kMaxUntakenMessages && !ending_) StartRead(&request_);
    }

    void Send(v1::JoinResponse message) {
      if (ending_) return;
      outbox_.push_back(std::move(message));
      WriteNext();
    }

    void Offer(const ParameterSet& parameters) {
      if (!outbox_.empty() && outbox_.back().has_parameters() && outbox_.back().parameters().offset_bytes() == 0) {
        outbox_.pop_back();
      }
      v1::JoinResponse whole;
      *whole.mutable_parameters()->mutable_version() = parameters.version;
      whole.mutable_parameters()->set_total_bytes(parameters.bytes.size());
      whole.mutable_parameters()->set_env_steps(parameters.env_steps);
      whole.mutable_parameters()->set_data(parameters.bytes);
      Send(std::move(whole));
    }

    void End(const grpc::Status& status) {
      if (ending_) return;
      ending_ = status;
      if (!writing_) Finish(status);
    }

   private:
    void WriteNext() {
      if (writing_ || outbox_.empty()) return;
      response_ = outbox_.front();
      const absl::Cord& data = outbox_.front().parameters().data();
      if (data.size() > kChunkBytes) {
        response_.mutable_parameters()->set_data(data.Subcord(0, kChunkBytes));
        v1::ParameterChunk& rest = *outbox_.front().mutable_parameters();
        rest.set_offset_bytes(rest.offset_bytes() + kChunkBytes);
        rest.set_data(data.Subcord(kChunkBytes, data.size() - kChunkBytes));
      } else {
        outbox_.pop_front();
      }
      writing_ = true;
      StartWrite(&response_);
    }

    void OnReadDone(bool ok) override {
      const absl::MutexLock lock(hub_.mutex_);
      if (!ok || ending_) return End(grpc::Status::OK);
      hub_.events_.push_back({.peer = peer_, .message = std::exchange(request_, {})});
      if (++untaken_ < kMaxUntakenMessages) StartRead(&request_);
    }

    void OnWriteDone(bool ok) override {
      const absl::MutexLock lock(hub_.mutex_);
      writing_ = false;
      if (ending_) return Finish(*ending_);
      if (!ok) return End(grpc::Status::CANCELLED);
      WriteNext();
    }

    void OnCancel() override {
      const absl::MutexLock lock(hub_.mutex_);
      End(grpc::Status::CANCELLED);
    }

    void OnDone() override {
      {
        const absl::MutexLock lock(hub_.mutex_);
        hub_.streams_.erase(peer_);
        hub_.events_.push_back({.peer = peer_});
      }
      delete this;
    }

    Hub& hub_;
    const Peer peer_;
    v1::JoinRequest request_;
    int untaken_ = 0;
    // A set of parameters waits here as one message, and is cut into chunks as it leaves.
    std::deque<v1::JoinResponse> outbox_;
    v1::JoinResponse response_;
    bool writing_ = false;
    std::optional<grpc::Status> ending_;
  };

  absl::Mutex mutex_;
  absl::flat_hash_map<Peer, Stream*> streams_ ABSL_GUARDED_BY(mutex_);
  std::vector<Event> events_ ABSL_GUARDED_BY(mutex_);
  Peer next_peer_ ABSL_GUARDED_BY(mutex_) = 0;
  bool closing_ ABSL_GUARDED_BY(mutex_) = false;
  std::unique_ptr<rpc::Server> server_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<ActorHub>> ActorHub::Listen(const std::string& address) {
  auto hub = std::make_unique<Hub>();
  ABSL_RETURN_IF_ERROR(hub->Start(address));
  return hub;
}

}  // namespace reprise
