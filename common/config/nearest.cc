#include "common/config/nearest.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "absl/strings/ascii.h"

namespace reprise {
namespace {

// The cost of editing `word` into `candidate`. Leaving letters out is the cheapest slip, so that a short form such as
// "batch" finds "batch_items" rather than another short name.
int EditCost(std::string_view word, std::string_view candidate) {
  constexpr int kMissing = 1, kSwapped = 2, kExtra = 4, kWrong = 4;
  std::vector cost(word.size() + 1, std::vector<int>(candidate.size() + 1));
  for (int i = 0; i <= word.size(); ++i) {
    for (int j = 0; j <= candidate.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i * kExtra + j * kMissing;
        continue;
      }
      cost[i][j] = std::min({cost[i - 1][j] + kExtra, cost[i][j - 1] + kMissing,
                             cost[i - 1][j - 1] + (word[i - 1] == candidate[j - 1] ? 0 : kWrong)});
      if (i > 1 && j > 1 && word[i - 1] == candidate[j - 2] && word[i - 2] == candidate[j - 1]) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + kSwapped);
      }
    }
  }
  return cost.back().back();
}

}  // namespace

std::string Nearest(std::string_view word, absl::Span<const std::string> candidates) {
  constexpr size_t kLongestWord = 200;
  const std::string lower = absl::AsciiStrToLower(word.substr(0, kLongestWord));
  std::string nearest;
  int least = std::numeric_limits<int>::max();
  for (const std::string& candidate : candidates) {
    if (const int cost = EditCost(lower, absl::AsciiStrToLower(candidate)); cost < least) {
      least = cost;
      nearest = candidate;
    }
  }
  return nearest;
}

}  // namespace reprise
