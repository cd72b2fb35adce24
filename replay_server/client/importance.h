#ifndef REPLAY_SERVER_CLIENT_IMPORTANCE_H_
#define REPLAY_SERVER_CLIENT_IMPORTANCE_H_

#include <cstdint>
#include <deque>
#include <vector>

#include "absl/types/span.h"

namespace reprise::replay {

// Importance weights for batches that come from several shards. An item's real chance is its shard's share of the
// recent batches times its chance within that shard. The least likely item on any shard has weight 1.
class ImportanceWeights {
 public:
  ImportanceWeights(int shards, double exponent) : exponent_(exponent), shards_(shards) {}

  // Counts one batch from `shard`, and writes a weight for each of its probabilities.
  void Weigh(int shard, double least_probability, absl::Span<const double> probabilities, float* weights);

 private:
  struct Share {
    int64_t batches = 0;
    double least_probability = 0;
  };

  const double exponent_;
  std::vector<Share> shards_;
  std::deque<int> recent_;  // Each batch's shard.
};

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_CLIENT_IMPORTANCE_H_
