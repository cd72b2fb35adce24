#ifndef REPLAY_SERVER_SYNC_WORKER_POOL_H_
#define REPLAY_SERVER_SYNC_WORKER_POOL_H_

#include <condition_variable>
#include <deque>
#include <functional>
#include <thread>
#include <vector>

#include "replay_server/sync/mutex.h"

namespace reprise::replay {

// Threads that start tasks in order. Thread-safe.
class WorkerPool {
 public:
  explicit WorkerPool(int threads);
  // Waits for the tasks that have started, and drops the others.
  ~WorkerPool();

  void Add(std::function<void()> task);

 private:
  // Empty once the pool is stopping.
  std::function<void()> NextTask();

  Mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> tasks_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<std::jthread> threads_;
};

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_SYNC_WORKER_POOL_H_
