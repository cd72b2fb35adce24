// What a user may have meant by a key that is refused, where its spelling does not tell.
#ifndef COMMON_CONFIG_HINTS_H_
#define COMMON_CONFIG_HINTS_H_

#include <optional>
#include <string_view>

#include "reprise/v1/config.pb.h"

namespace reprise {

// Our key for what other libraries call by the last part of `path`.
std::optional<std::string_view> OurNameFor(std::string_view path);

// The key of `algorithm` that does the most similar job to `key`, which it does not read.
std::optional<std::string_view> Counterpart(std::string_view key, v1::Algorithm algorithm);

}  // namespace reprise

#endif  // COMMON_CONFIG_HINTS_H_
