#ifndef REPLAY_SERVER_SYNC_STEPPER_H_
#define REPLAY_SERVER_SYNC_STEPPER_H_

#include <atomic>
#include <cstdint>

namespace reprise::replay {

// A state machine that any thread may wake. Step runs on one thread at a time, and always again after a Wake. No lock
// is held meanwhile, so steppers may wake each other, in a cycle too.
class Stepper {
 public:
  virtual ~Stepper() = default;

  // Runs Step here, unless another thread is in it and will run it once more.
  void Wake() {
    if (wakes_.fetch_add(1) != 0) return;
    for (int64_t wakes = 1; wakes != 0; wakes = wakes_.fetch_sub(wakes) - wakes) Step();
  }

 protected:
  virtual void Step() = 0;

 private:
  std::atomic<int64_t> wakes_ = 0;
};

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_SYNC_STEPPER_H_
