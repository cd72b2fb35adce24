#ifndef REPLAY_SERVER_SERVICE_SAMPLE_CALL_H_
#define REPLAY_SERVER_SERVICE_SAMPLE_CALL_H_

#include <cstdint>
#include <optional>
#include <utility>

#include "common/base/status.h"
#include "replay_server/service/server_call.h"
#include "replay_server/table/table_set.h"

namespace reprise::replay {

// Always reads, so that a priority update never waits, and draws a batch when the one before it has left.
class SampleCall final : public ServerCall<v1::SampleRequest, v1::SampleResponse> {
 public:
  explicit SampleCall(const TableSet& tables) : tables_(tables) {}

 private:
  absl::Status Advance() override {
    if (const std::optional<v1::SampleRequest> request = TakeRequest()) {
      ABSL_RETURN_IF_ERROR(Accept(*request));
    }
    if (owed_batches_ == 0 || !CanSend()) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(v1::SampleResponse response,
                          table_->Sample(batch_items_, never_wait_ ? nullptr : shared_from_this()));
    const bool is_answer = response.has_batch() || never_wait_;
    if (!is_answer && response.inserts_wanted() == reported_inserts_wanted_) return absl::OkStatus();
    if (is_answer) --owed_batches_;
    reported_inserts_wanted_ = response.inserts_wanted();
    Send(std::move(response));
    return absl::OkStatus();
  }

  absl::Status Accept(const v1::SampleRequest& request) {
    if (request.has_open() != (table_ == nullptr)) {
      return absl::InvalidArgumentError("a Sample call has `open` in its first request, and in no other");
    }
    if (request.has_open()) {
      ABSL_ASSIGN_OR_RETURN(Table* const table, tables_.Find(request.open().table().name()));
      ABSL_RETURN_IF_ERROR(table->JoinSampler(request.open()));
      table_ = table;
      batch_items_ = request.open().batch_items();
      never_wait_ = request.open().never_wait();
    }
    owed_batches_ += request.batches();
    return request.has_update() ? table_->UpdatePriorities(request.update()) : absl::OkStatus();
  }

  bool Owes() const override { return owed_batches_ > 0; }

  void Leave() override {
    if (table_ != nullptr) table_->LeaveSampler(batch_items_, shared_from_this());
  }

  const TableSet& tables_;
  Table* table_ = nullptr;  // Set once the sampler has joined.
  int64_t batch_items_ = 0;
  bool never_wait_ = false;
  uint64_t owed_batches_ = 0;
  int64_t reported_inserts_wanted_ = 0;
};

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_SERVICE_SAMPLE_CALL_H_
