#ifndef REPLAY_SERVER_SERVICE_INSERT_CALL_H_
#define REPLAY_SERVER_SERVICE_INSERT_CALL_H_

#include <cstdint>
#include <optional>
#include <utility>

#include "common/base/status.h"
#include "replay_server/service/server_call.h"
#include "replay_server/table/table_set.h"

namespace reprise::replay {

// Takes one block at a time, so a writer that the limiter holds back is held by flow control too.
class InsertCall final : public ServerCall<v1::InsertRequest, v1::InsertResponse> {
 public:
  explicit InsertCall(const TableSet& tables) : tables_(tables) {}

 private:
  absl::Status Advance() override {
    if (!block_) {
      if (const std::optional<v1::InsertRequest> request = TakeRequest()) {
        ABSL_RETURN_IF_ERROR(Accept(*request));
      }
    }
    if (block_ && !unsent_) {
      ABSL_ASSIGN_OR_RETURN(unsent_, table_->Insert(writer_, *block_, shared_from_this()));
      if (unsent_) block_.reset();
    }
    if (unsent_ && CanSend()) Send(*std::exchange(unsent_, std::nullopt));
    return absl::OkStatus();
  }

  absl::Status Accept(const v1::InsertRequest& request) {
    if (table_ == nullptr ? !request.has_open() : !request.has_block()) {
      return absl::InvalidArgumentError("an Insert call starts with `open`, and every later request is a `block`");
    }
    if (table_ != nullptr) {
      ABSL_ASSIGN_OR_RETURN(block_, Block::Parse(table_->format(), request.block()));
      return absl::OkStatus();
    }
    ABSL_ASSIGN_OR_RETURN(Table* const table, tables_.Find(request.open().table().name()));
    ABSL_ASSIGN_OR_RETURN(unsent_, table->JoinWriter(request.open()));
    table_ = table;
    writer_ = unsent_->writer();
    return absl::OkStatus();
  }

  bool Owes() const override { return block_ || unsent_; }

  void Leave() override {
    if (table_ != nullptr) table_->LeaveWriter(writer_, shared_from_this());
  }

  const TableSet& tables_;
  Table* table_ = nullptr;  // Set once the writer has joined.
  uint64_t writer_ = 0;
  std::optional<Block> block_;
  std::optional<v1::InsertResponse> unsent_;
};

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_SERVICE_INSERT_CALL_H_
