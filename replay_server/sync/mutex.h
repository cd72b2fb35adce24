// std::mutex with Clang's annotations. The thread sanitizer cannot see into a prebuilt absl::Mutex.
#ifndef REPLAY_SERVER_SYNC_MUTEX_H_
#define REPLAY_SERVER_SYNC_MUTEX_H_

#include <mutex>

#include "absl/base/thread_annotations.h"

namespace reprise::replay {

class ABSL_LOCKABLE Mutex {
 private:
  friend class Lock;
  std::mutex mutex_;
};

class ABSL_SCOPED_LOCKABLE Lock {
 public:
  explicit Lock(Mutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex) : lock_(mutex.mutex_) {}
  ~Lock() ABSL_UNLOCK_FUNCTION() = default;

  // For a condition variable.
  std::unique_lock<std::mutex>& native() { return lock_; }

 private:
  std::unique_lock<std::mutex> lock_;
};

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_SYNC_MUTEX_H_
