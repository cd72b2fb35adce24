#ifndef REPLAY_SERVER_CLIENT_SLAB_POOL_H_
#define REPLAY_SERVER_CLIENT_SLAB_POOL_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "replay_server/sync/mutex.h"

namespace reprise::replay {

// Reuses blocks of one size. Thread-safe. Make it with std::make_shared: a block in use keeps the pool alive.
class SlabPool : public std::enable_shared_from_this<SlabPool> {
 public:
  using Slab = std::shared_ptr<std::byte>;

  SlabPool(int64_t bytes, std::function<Slab(int64_t)> allocate) : bytes_(bytes), allocate_(std::move(allocate)) {}

  // Null if there is no memory.
  Slab Take() {
    Slab slab = TakeFree();
    if (slab == nullptr) slab = allocate_(bytes_);
    if (slab == nullptr) return nullptr;
    return {slab.get(), [pool = shared_from_this(), slab](std::byte*) { pool->Return(slab); }};
  }

 private:
  Slab TakeFree() {
    const Lock lock(mutex_);
    if (free_.empty()) return nullptr;
    Slab slab = std::move(free_.back());
    free_.pop_back();
    return slab;
  }

  void Return(Slab slab) {
    const Lock lock(mutex_);
    free_.push_back(std::move(slab));
  }

  const int64_t bytes_;
  const std::function<Slab(int64_t)> allocate_;
  Mutex mutex_;
  std::vector<Slab> free_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_CLIENT_SLAB_POOL_H_
