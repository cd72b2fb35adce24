#include "actor/acting/matchmaker.h"

#include <algorithm>
#include <utility>

#include "common/base/status.h"

namespace reprise {

absl::StatusOr<std::unique_ptr<Matchmaker>> Matchmaker::Create(Stage& stage, uint64_t seed) {
  std::unique_ptr<Matchmaker> matchmaker(new Matchmaker(stage, seed));
  while (stage.config.agents().past_share() > 0 && matchmaker->past_.size() < 2) {
    ABSL_ASSIGN_OR_RETURN(matchmaker->past_.emplace_back(), stage.Add(stage.plan()));
  }
  return matchmaker;
}

absl::Status Matchmaker::Offer(absl::Span<const float> parameters, int64_t updates) {
  if (past_.empty()) return absl::OkStatus();
  if (updates >= next_addition_) {
    next_addition_ = updates + config_.pool_period_updates();
    if (std::ssize(pool_) < config_.pool_versions()) pool_.emplace_back();
    const size_t place = ++added_ == pool_.size() ? added_ - 1 : Below(added_);
    if (place < pool_.size()) pool_[place].assign(parameters.begin(), parameters.end());
  }
  if (episodes_until_change_ > 0) return absl::OkStatus();
  episodes_until_change_ = 2 * int64_t{stage_.options.copies};
  std::swap(past_[0], past_[1]);
  return stage_.performers[past_[0]].policy->Load(pool_[Below(pool_.size())]);
}

void Matchmaker::Seat(absl::Span<int32_t> seats) {
  const double draw = std::uniform_real_distribution<double>()(random_);
  if (draw >= config_.past_share() + config_.random_share()) return;
  const bool is_past = draw < config_.past_share();
  episodes_until_change_ -= is_past ? 1 : 0;
  auto kept = static_cast<int64_t>(Below(std::ranges::count(seats, Performer::kTrained)));
  for (int32_t& seat : seats) {
    if (seat == Performer::kTrained && kept-- != 0) seat = is_past ? past_[0] : Performer::kRandom;
  }
}

}  // namespace reprise
