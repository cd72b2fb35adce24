#include "replay_server/client/importance.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace reprise::replay {
namespace {

constexpr size_t kRecentBatchesPerShard = 100;

}  // namespace

void ImportanceWeights::Weigh(int shard, double least_probability, absl::Span<const double> probabilities,
                              float* weights) {
  recent_.push_back(shard);
  ++shards_[shard].batches;
  shards_[shard].least_probability = least_probability;
  if (recent_.size() > kRecentBatchesPerShard * shards_.size()) {
    --shards_[recent_.front()].batches;
    recent_.pop_front();
  }
  double least = std::numeric_limits<double>::infinity();
  for (const Share& share : shards_) {
    if (share.batches > 0) least = std::min(least, static_cast<double>(share.batches) * share.least_probability);
  }
  least /= static_cast<double>(shards_[shard].batches);
  for (const double probability : probabilities) {
    *weights++ = probability > least ? static_cast<float>(std::pow(least / probability, exponent_)) : 1;
  }
}

}  // namespace reprise::replay
