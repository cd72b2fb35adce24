#ifndef ACTOR_ENVS_REFEREE_H_
#define ACTOR_ENVS_REFEREE_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "actor/envs/action_rules.h"
#include "actor/envs/environment_pool.h"
#include "reprise/v1/config.pb.h"
#include "reprise/v1/environment.pb.h"

namespace reprise {

// Refuses a group whose steps would not fit in one message.
absl::Status CheckGroupSize(const v1::EnvironmentSpec& spec, int copies);

// Keeps the rules for one group of copies, wherever they run: it says what each does next, checks what they return,
// and cuts episodes at the step limit. Calls alternate between Act or Reset, and Review. It starts as after Reset.
class Referee {
 public:
  // `spec` must outlive it, and have passed CheckGroupSize.
  Referee(const v1::EnvConfig& env, const v1::EnvironmentSpec& spec, int first_copy, int copies);

  int first_copy() const { return first_copy_; }
  int copies() const { return static_cast<int>(commands_.size()); }

  // Both decide the commands, and put the step's standings, rewards, infos and rendering back to their defaults. Agents
  // that have ended become absent, and all are present in a copy that is reset. Act refuses illegal actions.
  absl::Status Act(absl::Span<const int32_t> actions);
  void Reset();
  // [N], each a v1::Command.
  absl::Span<const uint8_t> commands() const { return commands_; }

  // Where the outcome of the commands goes. Its arrays must keep their sizes.
  Timestep& step() { return step_; }
  // Checks the step, truncates, and drops the infos of episodes that go on. Each agent ends exactly once: one that
  // goes absent unannounced is terminated, and one that repeats its end is absent.
  absl::Status Review();
  // Whether the step ends that copy's episode, after Review.
  bool over(int copy) const { return over_[copy] != 0; }

  // Such as "environment 'cartpole', copy 3, episode 1, step 20". Step 0 is the reset.
  std::string Where(int copy) const;

 private:
  void Command(int copy, bool reset);
  void ClearStep();
  absl::Status CheckObservations() const;
  absl::Status CheckRendering() const;
  absl::Status ReviewCopy(int copy);
  const ActionRules& rules(int64_t agent) const { return rules_[rules_.size() == 1 ? 0 : agent]; }
  // `slot` counts agents over all copies.
  absl::Status Fault(int64_t slot, std::string_view what) const;

  const std::string name_;
  const int64_t step_limit_;
  const v1::EnvironmentSpec& spec_;
  const int first_copy_;
  const int64_t agents_;
  const int64_t action_words_;
  const int64_t mask_width_;
  std::vector<ActionRules> rules_;  // For each agent, or one for all.
  Timestep step_;
  std::vector<uint8_t> commands_;
  std::vector<uint8_t> over_;
  // [N, A]: the latest standing in this episode, which is unspecified until the agent joins.
  std::vector<uint8_t> last_standing_;
  std::vector<int64_t> episodes_;
  std::vector<int64_t> steps_;
};

}  // namespace reprise

#endif  // ACTOR_ENVS_REFEREE_H_
