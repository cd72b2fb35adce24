#include "learner/pacing.h"

#include <set>
#include <utility>

namespace reprise {

std::map<int, int64_t> ShareOut(const Pace& pace, const std::map<int, int64_t>& outstanding) {
  int64_t missing = pace.wanted - pace.waiting;
  // Those with the least to do come first.
  std::set<std::pair<int64_t, int>> line;
  for (const auto& [actor, items] : outstanding) {
    if (!pace.starving) missing -= items;
    if (!pace.starving || items == 0) line.emplace(items, actor);
  }
  std::map<int, int64_t> more;
  for (; missing > 0 && !line.empty(); missing -= pace.portion) {
    const auto [items, actor] = line.extract(line.begin()).value();
    more[actor] += pace.portion;
    line.emplace(items + pace.portion, actor);
  }
  return more;
}

}  // namespace reprise
