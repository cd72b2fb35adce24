#ifndef LEARNER_ROLLOUT_QUEUE_H_
#define LEARNER_ROLLOUT_QUEUE_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "replay_server/client/sampler.h"
#include "reprise/v1/replay.pb.h"

namespace reprise {

// Gathers an on-policy update's batch from small pieces, from whichever shards have any, oldest first. Not thread-safe.
class RolloutQueue : public replay::Sampler {
 public:
  // `options` are those of the whole batch, and must have an allocator. A piece has at most `piece_items`.
  static absl::StatusOr<std::unique_ptr<RolloutQueue>> Connect(replay::SamplerOptions options,
                                                               const v1::TableSpec& table, int piece_items);

  absl::StatusOr<replay::Batch> Next(absl::Duration timeout) override;
  // Rollouts are read once, so it does nothing.
  absl::Status UpdatePriorities(const replay::BatchKeys& keys, absl::Span<const float> priorities) override;

  // The rollouts that have arrived and not yet been handed out, counting no further than `enough`.
  absl::StatusOr<int64_t> Count(int64_t enough);

 private:
  RolloutQueue(replay::SamplerOptions options, v1::TableSpec table, int64_t piece_items);

  // Returns at the deadline, or with that many rollouts.
  absl::Status Fill(int64_t items, absl::Time deadline);
  int64_t size() const { return std::ssize(queue_) * piece_items_; }

  const replay::SamplerOptions options_;
  const v1::TableSpec table_;
  const int64_t piece_items_;
  const replay::BatchLayout piece_layout_;
  const replay::BatchLayout layout_;
  std::unique_ptr<replay::Sampler> pieces_;
  std::deque<replay::Batch> queue_;
};

}  // namespace reprise

#endif  // LEARNER_ROLLOUT_QUEUE_H_
