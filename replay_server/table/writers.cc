#include "replay_server/table/writers.h"

#include <atomic>

#include "absl/time/clock.h"

namespace reprise::replay {

Writers::~Writers() {
  for (const auto& [writer, state] : states_) {
    for (const auto& [number, stream] : state.streams) runs_.Release(stream.window);
  }
}

uint64_t Writers::NewNumber() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

void Writers::Join(uint64_t writer) {
  if (Remembers(writer)) std::erase(absent_, writer);
  ++states_[writer].calls;
}

void Writers::Leave(uint64_t writer) {
  WriterState& state = Get(writer);
  if (--state.calls > 0) return;
  state.left_at = absl::Now();
  absent_.push_back(writer);
  ForgetExpired();
}

void Writers::ForgetExpired() {
  while (!absent_.empty() &&
         (absent_.size() > kMaxAbsent || absl::Now() - Get(absent_.front()).left_at > kMaxAbsence)) {
    ForgetFirstAbsent();
  }
}

bool Writers::ForgetOneBefore(uint64_t key) {
  if (absent_.empty() || Get(absent_.front()).end_key > key) return false;
  ForgetFirstAbsent();
  return true;
}

int64_t Writers::CountStreams() const {
  int64_t streams = 0;
  for (const auto& [writer, state] : states_) streams += std::ssize(state.streams);
  return streams;
}

void Writers::ForgetFirstAbsent() {
  for (const auto& [number, stream] : Get(absent_.front()).streams) runs_.Release(stream.window);
  states_.erase(absent_.front());
  absent_.pop_front();
}

}  // namespace reprise::replay
