// How an on-policy run keeps its rollouts fresh: actors play only as many as the learner will soon take.
#ifndef LEARNER_PACING_H_
#define LEARNER_PACING_H_

#include <cstdint>
#include <map>

namespace reprise {

struct Pace {
  // Rollouts that should be waiting or in play, and how many of them are waiting.
  int64_t wanted = 0;
  int64_t waiting = 0;
  // What an actor is given at a time.
  int64_t portion = 1;
  // Whether the learner has waited in vain. It then counts on no actor that is still playing, as that may have stalled.
  bool starving = false;
};

// From the rollouts that each actor may still write, to how many more it is allowed.
std::map<int, int64_t> ShareOut(const Pace& pace, const std::map<int, int64_t>& outstanding);

}  // namespace reprise

#endif  // LEARNER_PACING_H_
