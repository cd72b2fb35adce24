#ifndef REPLAY_SERVER_SYNC_MAILBOX_H_
#define REPLAY_SERVER_SYNC_MAILBOX_H_

#include <algorithm>
#include <condition_variable>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "replay_server/sync/mutex.h"

namespace reprise::replay {

// Carries messages from any threads to one reader.
template <typename Message>
class Mailbox {
 public:
  void Put(Message message) {
    {
      const Lock lock(mutex_);
      messages_.push_back(std::move(message));
    }
    Wake();
  }

  // Ends the reader's present or next Wait.
  void Wake() {
    {
      const Lock lock(mutex_);
      woken_ = true;
    }
    changed_.notify_one();
  }

  // In order of arrival.
  std::vector<Message> TakeAll() {
    const Lock lock(mutex_);
    woken_ = false;
    return std::exchange(messages_, {});
  }

  // Until there has been a Put or a Wake since the last TakeAll. It may return early.
  void Wait(absl::Duration timeout) {
    Lock lock(mutex_);
    if (!woken_) changed_.wait_for(lock.native(), absl::ToChronoNanoseconds(std::min(timeout, absl::Hours(1))));
  }

 private:
  Mutex mutex_;
  std::condition_variable changed_;
  std::vector<Message> messages_ ABSL_GUARDED_BY(mutex_);
  bool woken_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_SYNC_MAILBOX_H_
