#ifndef ACTOR_ACTING_SCOREKEEPER_H_
#define ACTOR_ACTING_SCOREKEEPER_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "actor/envs/environment_pool.h"
#include "reprise/v1/config.pb.h"
#include "reprise/v1/learner.pb.h"

namespace reprise {

// Adds up the episodes of one group of environment copies.
class Scorekeeper {
 public:
  Scorekeeper(int copies, int agents, v1::TeamReward team_reward)
      : agents_(agents), team_reward_(team_reward), copies_(copies), returns_(int64_t{copies} * agents) {}

  void AddRewards(absl::Span<const float> rewards) {
    for (size_t slot = 0; slot < rewards.size(); ++slot) returns_[slot] += rewards[slot];
  }
  void AddStep(int copy) { ++copies_[copy].steps; }
  // What an agent thought its best action was worth.
  void AddValue(int copy, double q, double epsilon);

  // Ends the copy's episode. Its return is that of the agents whose `seats` the trained performer had.
  v1::Episode Finish(int copy, absl::Span<const int32_t> seats, absl::Span<const Timestep::Info> infos);

 private:
  struct Copy {
    int64_t steps = 0;
    int64_t values = 0;
    double first_q = 0;
    double total_q = 0;
    double epsilon = 0;
  };

  const int agents_;
  const v1::TeamReward team_reward_;
  std::vector<Copy> copies_;
  std::vector<double> returns_;
};

}  // namespace reprise

#endif  // ACTOR_ACTING_SCOREKEEPER_H_
