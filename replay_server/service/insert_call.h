#ifndef REPLAY_SERVER_SERVICE_INSERT_CALL_H_
#define REPLAY_SERVER_SERVICE_INSERT_CALL_H_

#include <optional>

#include "common/base/status.h"
#include "replay_server/service/huge_pages.h"
#include "replay_server/service/server_call.h"
#include "replay_server/table/joined_writer.h"

namespace reprise::replay {

// Takes one block at a time, so a writer that the limiter holds back is held by flow control too.
class InsertCall final : public ServerCall<v1::InsertRequest, v1::InsertResponse> {
 public:
  explicit InsertCall(TableSet& tables) : tables_(tables) {}

 private:
  absl::Status Advance() override {
    if (!HasBlock()) {
      if (const std::optional<v1::InsertRequest> request = TakeRequest()) {
        ABSL_RETURN_IF_ERROR(Accept(*request));
      }
    }
    if (HasBlock() && !unsent_) {
      ABSL_RETURN_IF_ERROR(writer_->Store(shared_from_this()));
      unsent_ = !HasBlock();
    }
    if (unsent_ && CanSend()) {
      unsent_ = false;
      Send(writer_->acknowledgement());
    }
    return absl::OkStatus();
  }

  absl::Status Accept(const v1::InsertRequest& request) {
    if (writer_ ? !request.has_block() : !request.has_open()) {
      return absl::InvalidArgumentError("an Insert call starts with `open`, and every later request is a `block`");
    }
    AdviseHugePages();
    if (writer_) return writer_->Accept(request.block());
    ABSL_ASSIGN_OR_RETURN(writer_, JoinedWriter::Join(tables_, request.open()));
    unsent_ = true;
    return absl::OkStatus();
  }

  bool HasBlock() const { return writer_ && writer_->has_block(); }
  bool Owes() const override { return HasBlock() || unsent_; }

  void Leave() override {
    if (writer_) writer_->Leave(shared_from_this());
  }

  TableSet& tables_;
  std::optional<JoinedWriter> writer_;
  bool unsent_ = false;  // Whether an acknowledgement is due.
};

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_SERVICE_INSERT_CALL_H_
