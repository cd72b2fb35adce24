#ifndef REPLAY_SERVER_SERVICE_SERVER_CALL_H_
#define REPLAY_SERVER_SERVICE_SERVER_CALL_H_

#include <grpcpp/support/server_callback.h>

#include <atomic>
#include <memory>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "common/rpc/rpc.h"
#include "replay_server/sync/stepper.h"

namespace reprise::replay {

// The server's end of a bidirectional stream, as a state machine that holds no thread while it waits. gRPC's events
// and the table's wake-ups all lead to Advance, which runs on one thread at a time.
template <typename Request, typename Response>
class ServerCall : public grpc::ServerBidiReactor<Request, Response>,
                   public Stepper,
                   public std::enable_shared_from_this<Stepper> {
 public:
  // The call then keeps itself alive until gRPC is done with it.
  grpc::ServerBidiReactor<Request, Response>* Start() {
    self_ = this->shared_from_this();
    this->StartRead(&request_);
    return this;
  }

 protected:
  // Does whatever can be done now. An error ends the call.
  virtual absl::Status Advance() = 0;
  // Whether the client is still owed a response.
  virtual bool Owes() const = 0;
  // Called once, after the last Advance.
  virtual void Leave() = 0;

  // The next request, if one has arrived. Taking it lets the client's next one in.
  std::optional<Request> TakeRequest() {
    if (!has_request_.exchange(false)) return std::nullopt;
    std::optional<Request> request = std::move(request_);
    this->StartRead(&request_);
    return request;
  }

  bool CanSend() const { return !sending_; }
  void Send(Response response) {
    sending_ = true;
    response_ = std::move(response);
    this->StartWrite(&response_);
  }

 private:
  void Step() final {
    if (finished_) return;
    if (!outcome_) {
      const absl::Status status = cancelled_ ? absl::CancelledError("the call was cancelled") : Advance();
      if (!status.ok() || (input_ended_ && !Owes())) {
        outcome_ = status;
        Leave();
      }
    }
    if (!outcome_ || sending_) return;
    finished_ = true;
    this->Finish(rpc::ToGrpc(*outcome_));
  }

  void OnReadDone(bool ok) final {
    (ok ? has_request_ : input_ended_) = true;
    Wake();
  }
  void OnWriteDone(bool ok) final {
    if (!ok) cancelled_ = true;
    response_ = {};  // A batch is large.
    sending_ = false;
    Wake();
  }
  void OnCancel() final {
    cancelled_ = true;
    Wake();
  }
  void OnDone() final { const std::shared_ptr<Stepper> last = std::move(self_); }

  std::shared_ptr<Stepper> self_;
  Request request_;
  Response response_;
  std::atomic<bool> has_request_ = false;
  std::atomic<bool> input_ended_ = false;
  std::atomic<bool> sending_ = false;
  std::atomic<bool> cancelled_ = false;
  std::optional<absl::Status> outcome_;
  bool finished_ = false;
};

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_SERVICE_SERVER_CALL_H_
