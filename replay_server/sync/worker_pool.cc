#include "replay_server/sync/worker_pool.h"

#include <utility>

namespace reprise::replay {

WorkerPool::WorkerPool(int threads) {
  for (int i = 0; i < threads; ++i) {
    threads_.emplace_back([this] {
      while (const std::function<void()> task = NextTask()) task();
    });
  }
}

WorkerPool::~WorkerPool() {
  const Lock lock(mutex_);
  stopping_ = true;
  changed_.notify_all();
}

void WorkerPool::Add(std::function<void()> task) {
  {
    const Lock lock(mutex_);
    tasks_.push_back(std::move(task));
  }
  changed_.notify_one();
}

std::function<void()> WorkerPool::NextTask() {
  Lock lock(mutex_);
  while (!stopping_ && tasks_.empty()) changed_.wait(lock.native());
  if (stopping_) return nullptr;
  std::function<void()> task = std::move(tasks_.front());
  tasks_.pop_front();
  return task;
}

}  // namespace reprise::replay
