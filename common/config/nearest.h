#ifndef COMMON_CONFIG_NEAREST_H_
#define COMMON_CONFIG_NEAREST_H_

#include <string>
#include <string_view>

#include "absl/types/span.h"

namespace reprise {

// The candidate that `word` was most likely meant to be, whatever its letter case. Empty if there are no candidates.
std::string Nearest(std::string_view word, absl::Span<const std::string> candidates);

}  // namespace reprise

#endif  // COMMON_CONFIG_NEAREST_H_
