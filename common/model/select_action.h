#ifndef COMMON_MODEL_SELECT_ACTION_H_
#define COMMON_MODEL_SELECT_ACTION_H_

#include <cstdint>
#include <optional>
#include <random>

#include "absl/types/span.h"

namespace reprise {

// The legal action with the best score or, with probability `epsilon`, any legal one. Nothing if none is legal or a
// score is NaN.
std::optional<int32_t> SelectAction(absl::Span<const float> scores, const uint8_t* legal, double epsilon,
                                    std::mt19937_64& random);

// The ε of rung `rung` out of `rungs` (Horgan et al., 2018). A lone rung is the middle one.
double LadderEpsilon(double base, double exponent, int64_t rung, int64_t rungs);

}  // namespace reprise

#endif  // COMMON_MODEL_SELECT_ACTION_H_
