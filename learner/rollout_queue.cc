#include "learner/rollout_queue.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "absl/time/clock.h"
#include "common/base/status.h"
#include "common/spec/spec.h"

namespace reprise {

constexpr int64_t kMostPiecesAhead = 1024;

RolloutQueue::RolloutQueue(replay::SamplerOptions options, v1::TableSpec table, int64_t piece_items)
    : options_(std::move(options)),
      table_(std::move(table)),
      piece_items_(piece_items),
      piece_layout_(replay::BatchLayout::Of(table_, piece_items)),
      layout_(replay::BatchLayout::Of(table_, options_.batch_items)) {}

absl::StatusOr<std::unique_ptr<RolloutQueue>> RolloutQueue::Connect(replay::SamplerOptions options,
                                                                    const v1::TableSpec& table, int piece_items) {
  std::unique_ptr<RolloutQueue> queue(new RolloutQueue(options, table, std::gcd(options.batch_items, piece_items)));
  // Each shard may send as many whole batches ahead as it would have.
  options.prefetch_batches = static_cast<int>(
      std::min(options.prefetch_batches * options.batch_items / queue->piece_items_, kMostPiecesAhead));
  options.batch_items = queue->piece_items_;
  options.allocate = nullptr;
  ABSL_ASSIGN_OR_RETURN(queue->pieces_, replay::Sampler::Connect(std::move(options)));
  return queue;
}

absl::Status RolloutQueue::Fill(int64_t items, absl::Time deadline) {
  while (size() < items) {
    absl::StatusOr<replay::Batch> piece = pieces_->Next(std::max(deadline - absl::Now(), absl::ZeroDuration()));
    ABSL_RETURN_IF_ERROR(piece.status());
    queue_.push_back(*std::move(piece));
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> RolloutQueue::Count(int64_t enough) {
  const absl::Status status = Fill(enough, absl::InfinitePast());
  if (!absl::IsDeadlineExceeded(status)) ABSL_RETURN_IF_ERROR(status);
  return size();
}

absl::StatusOr<replay::Batch> RolloutQueue::Next(absl::Duration timeout) {
  ABSL_RETURN_IF_ERROR(Fill(options_.batch_items, absl::Now() + timeout));
  replay::Batch batch{.memory = options_.allocate(layout_.bytes)};
  for (int64_t item = 0; item < options_.batch_items; item += piece_items_, queue_.pop_front()) {
    const auto copy = [&](int64_t from, int64_t to, int64_t item_bytes) {
      std::memcpy(batch.memory.get() + to + item * item_bytes, queue_.front().memory.get() + from,
                  piece_items_ * item_bytes);
    };
    for (int i = 0; i < table_.row_columns_size(); ++i) {
      copy(piece_layout_.row_columns[i], layout_.row_columns[i],
           TensorBytes(table_.row_columns(i).tensor()) * table_.window_rows());
    }
    for (int i = 0; i < table_.item_columns_size(); ++i) {
      copy(piece_layout_.item_columns[i], layout_.item_columns[i], TensorBytes(table_.item_columns(i)));
    }
  }
  return batch;
}

absl::Status RolloutQueue::UpdatePriorities(const replay::BatchKeys& /*keys*/, absl::Span<const float> /*priorities*/) {
  return absl::OkStatus();
}

}  // namespace reprise
