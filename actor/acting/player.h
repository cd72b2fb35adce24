#ifndef ACTOR_ACTING_PLAYER_H_
#define ACTOR_ACTING_PLAYER_H_

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <random>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "actor/acting/scorekeeper.h"
#include "actor/acting/stage.h"
#include "common/model/select_action.h"

namespace reprise {

struct PlayerOptions {
  // The trained performer's ε in each copy.
  std::vector<double> epsilons;
  // Whether policies are drawn from, and DQN's values noted. Otherwise play is greedy but for ε.
  bool is_training = false;
  uint64_t seed = 0;
  // Called as a copy's episode starts, to change who has its seats. They start as the stage's each time.
  std::function<void(int copy, absl::Span<int32_t> seats)> seat;
};

// Plays one group of N environment copies with A agents each: it follows their episodes and chooses their actions. For
// each step, call Observe and then Choose.
class Player {
 public:
  // `stage` must outlive the player, and gain no performer.
  static absl::StatusOr<std::unique_ptr<Player>> Create(const Stage& stage, PlayerOptions options);

  // Calls `on_episode` for each copy whose episode is over. Returns how many copies took a step, not a reset, to get
  // here.
  int Observe(const Timestep& step, absl::FunctionRef<void(int copy, v1::Episode episode)> on_episode);

  absl::Status Choose(const Timestep& step);

  void SetEpsilon(double epsilon) { std::ranges::fill(options_.epsilons, epsilon); }

  // The trained performer's.
  const PolicyGroup& policy() const { return *groups_[Performer::kTrained]; }

  // [N]: whether the copy's episode goes on.
  absl::Span<const uint8_t> running() const { return running_; }

  // All [N, A], and actions [N, A, words]. A slot that does not act keeps its last choice.
  absl::Span<const int32_t> seats() const { return seats_; }
  absl::Span<const uint8_t> first() const { return first_; }
  absl::Span<const int32_t> previous_choices() const { return previous_choices_; }
  absl::Span<const int32_t> choices() const { return choices_; }
  absl::Span<const float> log_probabilities() const { return log_probabilities_; }
  // The choices in the environment's units.
  absl::Span<const int32_t> actions() const { return has_quantities_ ? actions_ : choices_; }

 private:
  // The slots that one network of one performer plays at this step.
  struct Call {
    int32_t performer = 0;
    int network = 0;
    std::vector<int32_t> slots;
  };

  Player(const Stage& stage, PlayerOptions options);

  absl::Span<int32_t> SeatsOf(int copy) { return absl::MakeSpan(seats_).subspan(int64_t{copy} * agents_, agents_); }
  void PlanCalls();
  absl::Status Answer(const Call& call, const Timestep& step);

  const Stage& stage_;
  PlayerOptions options_;
  const int agents_;
  const int64_t words_;
  const int64_t mask_width_;
  bool has_quantities_ = false;
  std::vector<ActionSelector> selectors_;
  std::vector<std::unique_ptr<PolicyGroup>> groups_;
  std::mt19937_64 random_;
  Scorekeeper scorekeeper_;

  // Each performer's networks in order, from `first_calls_[performer]`.
  std::vector<Call> calls_;
  std::vector<int> first_calls_;
  std::vector<int32_t> random_slots_;
  bool calls_are_stale_ = true;

  std::vector<uint8_t> running_;  // [N]
  std::vector<int32_t> seats_;
  std::vector<uint8_t> acting_;
  // Whether it has acted in this episode, and is still in it.
  std::vector<uint8_t> has_acted_;
  std::vector<uint8_t> first_;
  std::vector<int32_t> previous_choices_, choices_, actions_;
  std::vector<float> log_probabilities_;
};

}  // namespace reprise

#endif  // ACTOR_ACTING_PLAYER_H_
