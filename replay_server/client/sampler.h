#ifndef REPLAY_SERVER_CLIENT_SAMPLER_H_
#define REPLAY_SERVER_CLIENT_SAMPLER_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "reprise/v1/replay.pb.h"

namespace reprise::replay {

// Where each array lies in a batch's memory. It is one block, so that one copy takes it to a GPU.
struct BatchLayout {
  static BatchLayout Of(const v1::TableSpec& table, int64_t items);

  // Offsets are multiples of 256.
  std::vector<int64_t> row_columns;   // Each [items, window_rows, ...].
  std::vector<int64_t> item_columns;  // Each [items, ...].
  int64_t weights = 0;                // float32 [items]: importance weights, at most 1.
  int64_t bytes = 0;
};

// Names a batch's items, for UpdatePriorities.
struct BatchKeys {
  int shard = 0;
  uint64_t boot = 0;
  std::vector<uint64_t> items;
};

struct Batch {
  // The sampler reuses it once the last reference is gone. That may be after the sampler itself.
  std::shared_ptr<std::byte> memory;
  BatchKeys keys;
  // Each item's chance within its shard, and how many items that shard's table held.
  std::vector<double> probabilities;
  int64_t table_items = 0;
};

struct SamplerOptions {
  std::vector<std::string> addresses;
  std::string table;
  absl::Duration connect_timeout = absl::Seconds(30);
  int64_t batch_items = 32;
  double importance_exponent = 0.4;
  // Batches asked for ahead, from each shard. With 0, Next asks the shards in turn, and only when called, and priority
  // updates are applied before the next draw: the same calls then give the same batches. Next then asks
  // every shard once however short its timeout.
  int prefetch_batches = 2;
  // Threads that unpack compressed columns.
  int threads = 1;
  // Supplies batch memory, such as pinned memory, on any thread. By default it is the heap, aligned to 64.
  std::function<std::shared_ptr<std::byte>(int64_t bytes)> allocate;
};

// Draws batches from one table on several shards: each batch from one shard, whichever is ready. Not thread-safe.
class Sampler {
 public:
  // NOT_FOUND if, after connect_timeout, the table is missing on a shard or is still only declared.
  static absl::StatusOr<std::unique_ptr<Sampler>> Connect(SamplerOptions options);
  virtual ~Sampler() = default;

  // DEADLINE_EXCEEDED says what the shards are waiting for, and loses nothing: call again.
  virtual absl::StatusOr<Batch> Next(absl::Duration timeout) = 0;
  // With prefetch, does not wait for the shard. INVALID_ARGUMENT, with nothing sent, if a priority is negative or not
  // finite.
  virtual absl::Status UpdatePriorities(const BatchKeys& keys, absl::Span<const float> priorities) = 0;
};

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_CLIENT_SAMPLER_H_
