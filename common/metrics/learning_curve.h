#ifndef COMMON_METRICS_LEARNING_CURVE_H_
#define COMMON_METRICS_LEARNING_CURVE_H_

#include <string_view>

#include "absl/status/status.h"
#include "common/run_directory/run_directory.h"

namespace reprise {

// Draws the returns in the run's metrics.jsonl, which may be growing meanwhile, and atomically replaces
// learning_curve.svg. What a resume went back over is left out. Only one call at a time may use a directory.
absl::Status WriteLearningCurve(const RunDirectory& directory, std::string_view title);

}  // namespace reprise

#endif  // COMMON_METRICS_LEARNING_CURVE_H_
