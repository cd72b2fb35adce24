#ifndef COMMON_METRICS_METRIC_H_
#define COMMON_METRICS_METRIC_H_

#include <concepts>
#include <cstdint>
#include <string_view>
#include <variant>

namespace reprise {

// A named number, as in {"updates", 12}. It does not own the name.
struct Metric {
  Metric(std::string_view name, std::integral auto value) : name(name), value(static_cast<int64_t>(value)) {}
  Metric(std::string_view name, double value) : name(name), value(value) {}

  std::string_view name;
  std::variant<int64_t, double> value;
};

}  // namespace reprise

#endif  // COMMON_METRICS_METRIC_H_
