#ifndef LEARNER_UPDATE_UPDATE_RESULT_H_
#define LEARNER_UPDATE_UPDATE_RESULT_H_

#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

namespace reprise {

struct UpdateResult {
  // The counters of TrainingState, with this update.
  int64_t updates = 0;
  int64_t optimizer_steps = 0;
  // Whether every gradient was. No step is taken with one that is not, and the rest then means nothing.
  bool finite = false;
  // For each item, where the algorithm has any.
  std::vector<float> priorities;
  // By the name of their metric. Means are over the rows in the loss, without importance weights.
  std::map<std::string_view, double> figures;
};

}  // namespace reprise

#endif  // LEARNER_UPDATE_UPDATE_RESULT_H_
