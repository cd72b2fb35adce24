#include "actor/acting/dealer.h"

#include <algorithm>
#include <cstdint>
#include <utility>

namespace reprise {

std::optional<int> Dealer::Deal(int copy) {
  if (!played_.empty()) {
    const int episode = copy + played_[copy] * static_cast<int>(played_.size());
    return Counts(episode) ? std::optional(episode) : std::nullopt;
  }
  if (!can_deal()) return std::nullopt;
  return *under_way_.insert(returned_.empty() ? next_++ : returned_.extract(returned_.begin()).value()).first;
}

void Dealer::Record(int episode, v1::Episode result) {
  results_[episode] = std::move(result);
  under_way_.erase(episode);
  if (!played_.empty()) ++played_[episode % played_.size()];
}

void Dealer::TakeBack(int episode) {
  under_way_.erase(episode);
  returned_.insert(episode);
}

void Dealer::Hurry() {
  const int64_t enough = played_.empty() ? std::max(next_, 1) : std::ssize(played_) * (std::ranges::min(played_) + 1);
  results_.resize(std::min<int64_t>(std::ssize(results_), enough));
}

}  // namespace reprise
