#include "common/model/select_action.h"

#include <cmath>

namespace reprise {

std::optional<int32_t> SelectAction(absl::Span<const float> scores, const uint8_t* legal, double epsilon,
                                    std::mt19937_64& random) {
  int32_t best = 0;
  int32_t choices = 0;
  for (int32_t action = 0; action < scores.size(); ++action) {
    if (std::isnan(scores[action])) return std::nullopt;
    best = legal[action] && (choices == 0 || scores[action] > scores[best]) ? action : best;
    choices += legal[action];
  }
  if (choices == 0) return std::nullopt;
  if (static_cast<double>(random() >> 11) * 0x1p-53 >= epsilon) return best;

  int32_t skipped = std::uniform_int_distribution<int32_t>(0, choices - 1)(random);
  int32_t action = 0;
  while (!legal[action] || skipped-- > 0) ++action;
  return action;
}

double LadderEpsilon(double base, double exponent, int64_t rung, int64_t rungs) {
  const double height = rungs == 1 ? 0.5 : static_cast<double>(rung) / static_cast<double>(rungs - 1);
  return std::pow(base, 1 + exponent * height);
}

}  // namespace reprise
