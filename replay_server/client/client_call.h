#ifndef REPLAY_SERVER_CLIENT_CLIENT_CALL_H_
#define REPLAY_SERVER_CLIENT_CLIENT_CALL_H_

#include <grpcpp/client_context.h>
#include <grpcpp/support/client_callback.h>

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "common/rpc/rpc.h"

namespace reprise::replay {

// The client's end of a bidirectional stream. Thread-safe.
template <typename Request, typename Response>
class ClientCall final : public grpc::ClientBidiReactor<Request, Response> {
 public:
  struct Hooks {
    // Starts the method on a stub.
    std::function<void(grpc::ClientContext*, grpc::ClientBidiReactor<Request, Response>*)> bind;
    // These two run on gRPC's threads, one at a time, and must not use the call.
    std::function<void(Response)> on_response;
    std::function<void()> on_end;
  };

  // `hooks` must outlive the call.
  explicit ClientCall(const Hooks& hooks) : hooks_(hooks) {
    hooks_.bind(&context_, this);
    this->AddHold();  // For Send, which starts writes from outside a reaction.
    this->StartRead(&response_);
    this->StartCall();
  }

  // Cancels the call and waits until gRPC is done with it.
  ~ClientCall() override {
    context_.TryCancel();
    const absl::MutexLock lock(mutex_, absl::Condition(&ended_));
  }

  // Never waits. Once the call has broken, requests are dropped.
  void Send(std::shared_ptr<const Request> request) {
    const Request* const first = request.get();
    {
      const absl::MutexLock lock(mutex_);
      if (broken_) return;
      unsent_.push_back(std::move(request));
      if (unsent_.size() > 1) return;
    }
    this->StartWrite(first);
  }

  size_t unsent() const {
    const absl::MutexLock lock(mutex_);
    return unsent_.size();
  }

  // Nothing until the call has ended.
  std::optional<absl::Status> outcome() const {
    const absl::MutexLock lock(mutex_);
    return ended_ ? std::optional(status_) : std::nullopt;
  }

 private:
  void OnReadDone(bool ok) override {
    if (ok) {
      hooks_.on_response(std::move(response_));
      this->StartRead(&response_);
      return;
    }
    {
      const absl::MutexLock lock(mutex_);
      if (std::exchange(broken_, true) || !unsent_.empty()) return;
    }
    this->RemoveHold();
  }

  void OnWriteDone(bool ok) override {
    const Request* next = nullptr;
    {
      const absl::MutexLock lock(mutex_);
      unsent_.pop_front();
      broken_ |= !ok;
      if (!broken_ && unsent_.empty()) return;
      if (!broken_) next = unsent_.front().get();
    }
    next != nullptr ? this->StartWrite(next) : this->RemoveHold();
  }

  void OnDone(const grpc::Status& status) override {
    const absl::MutexLock lock(mutex_);  // Keeps the destructor out until the hook has returned.
    status_ = rpc::FromGrpc(status);
    ended_ = true;
    hooks_.on_end();
  }

  const Hooks& hooks_;
  grpc::ClientContext context_;
  Response response_;

  mutable absl::Mutex mutex_;
  // Until the call breaks, the first is being written.
  std::deque<std::shared_ptr<const Request>> unsent_ ABSL_GUARDED_BY(mutex_);
  // The hold goes once this is set and no write is under way.
  bool broken_ ABSL_GUARDED_BY(mutex_) = false;
  bool ended_ ABSL_GUARDED_BY(mutex_) = false;
  absl::Status status_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_CLIENT_CLIENT_CALL_H_
