#ifndef REPLAY_SERVER_BINDING_SHARED_SAMPLER_H_
#define REPLAY_SERVER_BINDING_SHARED_SAMPLER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <unordered_map>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "replay_server/binding/channel.h"
#include "replay_server/binding/message.h"
#include "replay_server/client/sampler.h"

namespace reprise::replay::binding {

// A sampler that unpacks its batches into the data area, where Python reads them in place.
class SharedSampler {
 public:
  // Replies with the table, and the layout of a batch. `channel` must outlive this.
  absl::StatusOr<Message> Open(const Channel& channel, const Json& fields);
  // Takes back the batches at the offsets `released`, and lends the next. The payload is its keys and probabilities.
  absl::StatusOr<Message> Next(const Json& fields);
  // The payload is the keys, then the priorities.
  absl::StatusOr<Message> UpdatePriorities(const Json& fields, std::string_view payload);

 private:
  std::shared_ptr<std::byte> Allocate(const Channel& channel, int64_t bytes);

  absl::Mutex mutex_;
  int64_t allocated_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  std::unordered_map<const std::byte*, int64_t> offsets_ ABSL_GUARDED_BY(mutex_);
  std::unordered_map<int64_t, std::shared_ptr<std::byte>> lent_;  // By offset.
  std::unique_ptr<Sampler> sampler_;
};

}  // namespace reprise::replay::binding

#endif  // REPLAY_SERVER_BINDING_SHARED_SAMPLER_H_
