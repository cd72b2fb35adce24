#ifndef ACTOR_ACTING_PLAYER_H_
#define ACTOR_ACTING_PLAYER_H_

#include <cstdint>
#include <memory>
#include <random>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "actor/envs/environment_pool.h"
#include "common/model/policy.h"
#include "reprise/v1/learner.pb.h"

namespace reprise {

// Plays one group of environment copies: it follows their episodes and chooses their actions. For each step, call
// Observe and then Choose.
class Player {
 public:
  // One ε for each copy.
  Player(const v1::EnvironmentSpec& spec, std::unique_ptr<PolicyGroup> policy, absl::Span<const double> epsilons,
         uint64_t seed);

  // Calls `on_episode` for each copy whose episode is over. Returns how many copies took a step, not a reset, to get
  // here.
  int Observe(const Timestep& step, absl::FunctionRef<void(int copy, v1::Episode episode)> on_episode);
  absl::Status Choose(const Timestep& step);

  const PolicyGroup& policy() const { return *policy_; }
  // All [copies, agents].
  absl::Span<const uint8_t> first() const { return first_; }
  absl::Span<const int32_t> previous_actions() const { return previous_actions_; }
  absl::Span<const int32_t> actions() const { return actions_; }

 private:
  struct Copy {
    double epsilon = 0;
    double total_reward = 0;
    int64_t steps = 0;
    bool is_running = false;
  };

  const int agents_;
  const int action_count_;
  const std::unique_ptr<PolicyGroup> policy_;
  std::mt19937_64 random_;
  std::vector<Copy> copies_;
  std::vector<uint8_t> acting_;
  std::vector<uint8_t> first_;
  std::vector<int32_t> previous_actions_;
  std::vector<int32_t> actions_;
};

}  // namespace reprise

#endif  // ACTOR_ACTING_PLAYER_H_
