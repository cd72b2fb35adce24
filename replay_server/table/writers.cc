#include "replay_server/table/writers.h"

#include "absl/time/clock.h"

namespace reprise::replay {

Writers::~Writers() {
  for (const auto& [writer, state] : states_) {
    for (const auto& [stream, window] : state.streams) runs_.Release(window);
  }
}

uint64_t Writers::Join(uint64_t writer) {
  if (states_.contains(writer)) {
    std::erase(absent_, writer);
  } else {
    writer = ++last_writer_;
  }
  ++states_[writer].calls;
  return writer;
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
  for (const auto& [stream, window] : Get(absent_.front()).streams) runs_.Release(window);
  states_.erase(absent_.front());
  absent_.pop_front();
}

}  // namespace reprise::replay
