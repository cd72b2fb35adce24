#ifndef ACTOR_ACTING_DEALER_H_
#define ACTOR_ACTING_DEALER_H_

#include <optional>
#include <set>
#include <vector>

#include "absl/types/span.h"
#include "reprise/v1/learner.pb.h"

namespace reprise {

// Hands out an evaluation's numbered episodes, and keeps their results. An episode is dealt before it starts and then
// waited for: taking the first to end would favour short ones.
class Dealer {
 public:
  // With N `copies`, copy c gets episodes c, c + N and so on, whatever their speeds. With 0, whoever asks gets the
  // next.
  Dealer(int episodes, int copies) : results_(episodes), played_(copies) {}

  // For a copy that has none under way.
  std::optional<int> Deal(int copy);
  bool Counts(std::optional<int> episode) const { return episode && *episode < std::ssize(results_); }
  void Record(int episode, v1::Episode result);
  // Forgets any result, and deals the episode again. Not with fixed copies.
  void TakeBack(int episode);
  // Settles for fewer episodes: those under way, or with fixed copies, as many each as the slowest is about to have.
  void Hurry();

  // Neither is for fixed copies.
  bool can_deal() const { return !returned_.empty() || next_ < std::ssize(results_); }
  bool is_complete() const { return !can_deal() && under_way_.empty(); }

  absl::Span<const v1::Episode> results() const { return results_; }

 private:
  std::vector<v1::Episode> results_;
  std::vector<int> played_;
  int next_ = 0;
  std::set<int> under_way_;
  std::set<int> returned_;
};

}  // namespace reprise

#endif  // ACTOR_ACTING_DEALER_H_
