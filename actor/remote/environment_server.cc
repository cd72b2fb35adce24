#include "actor/remote/environment_server.h"

#include <atomic>
#include <deque>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "common/base/status.h"
#include "common/rpc/rpc.h"
#include "reprise/v1/environment.grpc.pb.h"

namespace reprise {
namespace {

constexpr size_t kMaxClients = 1 << 16;
// A status travels in a header, and clients refuse those from 8 KiB. Escaping can triple its size.
constexpr size_t kMaxStatusBytes = 2000;

// With typed messages, gRPC would report bytes that do not parse as the client's end of the stream.
using Reactor = grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>;
using Service = v1::EnvironmentService::WithRawCallbackMethod_Play<v1::EnvironmentService::Service>;

class Server;

class Stream final : public Reactor, public ClientStream, public std::enable_shared_from_this<Stream> {
 public:
  explicit Stream(Server& server) : server_(server) {}

  void Begin() {
    operations_ = 1;
    StartRead(&received_);
  }

  const v1::PlayRequest* request() const override { return gone_ ? nullptr : &request_; }
  v1::PlayResponse& response() override { return response_; }

  void Answer() override {
    operations_ = 2;
    bool is_owned = false;
    sent_.Clear();
    grpc::SerializationTraits<v1::PlayResponse>::Serialize(response_, &sent_, &is_owned);
    StartWrite(&sent_);
    StartRead(&received_);
  }

  void Close(const absl::Status& status) override {
    if (std::exchange(closed_, true)) return;
    if (malformed_) return Finish({grpc::StatusCode::INVALID_ARGUMENT, "the message is not a PlayRequest"});
    Finish(rpc::ToGrpc({status.code(), status.message().substr(0, kMaxStatusBytes)}));
  }

 private:
  void OnReadDone(bool ok) override {
    malformed_ = ok && !grpc::SerializationTraits<v1::PlayRequest>::Deserialize(&received_, &request_).ok();
    Completed(ok && !malformed_);
  }
  void OnWriteDone(bool ok) override { Completed(ok); }
  void OnDone() override;
  void Completed(bool ok);

  Server& server_;
  grpc::ByteBuffer received_;
  grpc::ByteBuffer sent_;
  v1::PlayRequest request_;
  v1::PlayResponse response_;
  // The next request can arrive before the write is reported done, and only one write may be in flight.
  std::atomic<int> operations_ = 0;
  std::atomic<bool> gone_ = false;
  std::atomic<bool> malformed_ = false;
  bool closed_ = false;
};

class Server final : public EnvironmentServer, public Service {
 public:
  ~Server() override {
    Streams open;
    {
      const absl::MutexLock lock(mutex_);
      closing_ = true;
      open = streams_;
    }
    for (const auto& [key, stream] : open) stream->Close(absl::OkStatus());
    server_.reset();
  }

  absl::Status Listen(const std::string& address) {
    ABSL_ASSIGN_OR_RETURN(server_, rpc::Server::Start(address, this));
    return absl::OkStatus();
  }

  const std::string& address() const override { return server_->address(); }

  std::shared_ptr<ClientStream> Next(absl::Time deadline) override {
    const absl::MutexLock lock(mutex_);
    if (!mutex_.AwaitWithDeadline(absl::Condition(this, &Server::SomeoneWaits), deadline)) return nullptr;
    std::shared_ptr<ClientStream> stream = std::move(waiting_.front());
    waiting_.pop_front();
    return stream;
  }

  Reactor* Play(grpc::CallbackServerContext* context) override {
    const auto stream = std::make_shared<Stream>(*this);
    const absl::MutexLock lock(mutex_);
    // gRPC only notes these operations until the reactor is returned, so no reaction runs under the lock.
    if (closing_) {
      stream->Close(absl::OkStatus());
    } else if (streams_.size() >= kMaxClients) {
      stream->Close(absl::ResourceExhaustedError(absl::StrCat("an actor takes at most ", kMaxClients, " clients")));
    } else {
      stream->Begin();
    }
    streams_.emplace(stream.get(), stream);
    return stream.get();
  }

  void Enqueue(std::shared_ptr<ClientStream> stream) {
    const absl::MutexLock lock(mutex_);
    waiting_.push_back(std::move(stream));
  }

  void Forget(const Stream* stream) {
    const absl::MutexLock lock(mutex_);
    streams_.erase(stream);
  }

 private:
  using Streams = absl::flat_hash_map<const Stream*, std::shared_ptr<Stream>>;

  bool SomeoneWaits() const ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return !waiting_.empty(); }

  absl::Mutex mutex_;
  // Keeps each alive until gRPC is done with it.
  Streams streams_ ABSL_GUARDED_BY(mutex_);
  std::deque<std::shared_ptr<ClientStream>> waiting_ ABSL_GUARDED_BY(mutex_);
  bool closing_ ABSL_GUARDED_BY(mutex_) = false;
  std::unique_ptr<rpc::Server> server_;
};

void Stream::Completed(bool ok) {
  if (!ok) gone_ = true;
  if (--operations_ == 0) server_.Enqueue(shared_from_this());
}

void Stream::OnDone() { server_.Forget(this); }

}  // namespace

absl::StatusOr<std::unique_ptr<EnvironmentServer>> EnvironmentServer::Start(const std::string& address) {
  auto server = std::make_unique<Server>();
  ABSL_RETURN_IF_ERROR(server->Listen(address));
  return server;
}

}  // namespace reprise
