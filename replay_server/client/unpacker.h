#ifndef REPLAY_SERVER_CLIENT_UNPACKER_H_
#define REPLAY_SERVER_CLIENT_UNPACKER_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

#include "absl/status/statusor.h"
#include "replay_server/client/sampler.h"
#include "replay_server/client/slab_pool.h"
#include "replay_server/format/table_format.h"
#include "replay_server/sync/worker_pool.h"
#include "reprise/v1/replay.pb.h"

namespace reprise::replay {

// Lays a SampledBatch's columns out in batch memory. Thread-safe.
class Unpacker {
 public:
  using Done = std::function<void(absl::StatusOr<std::shared_ptr<std::byte>>)>;

  Unpacker(TableFormat format, BatchLayout layout, const SamplerOptions& options);

  // Copies the plain columns on this thread and unpacks the compressed ones on its own. Calls `done` on either, unless
  // the unpacker is destroyed first. A batch that does not add up is DATA_LOSS.
  void Unpack(std::shared_ptr<const v1::SampledBatch> batch, Done done);

  const BatchLayout& layout() const { return layout_; }

 private:
  struct Job;
  // Where an item starts in the batch's run_rows and in its compressed bytes.
  struct ItemStart {
    int64_t run = 0;
    int64_t byte = 0;
  };

  absl::Status Start(Job& job);
  void CopyPlain(const absl::Cord& plain, std::byte* memory) const;
  absl::Status FindItemStarts(Job& job) const;
  absl::Status UnpackItem(const Job& job, int64_t item) const;

  const TableFormat format_;
  const BatchLayout layout_;
  const int64_t items_;
  const int threads_;
  const std::shared_ptr<SlabPool> slabs_;
  WorkerPool workers_;
};

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_CLIENT_UNPACKER_H_
