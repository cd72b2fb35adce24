#include "common/metrics/learning_curve.h"

#include <cerrno>
#include <cmath>
#include <fstream>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "common/metrics/line_chart.h"
#include "common/tensor_file/atomic_file.h"

namespace reprise {
namespace {

using Points = std::vector<LineChart::Point>;

// The number after `member` in a line of JsonLinesWriter's. A week's file has hundreds of megabytes and is read at
// every checkpoint, which is too much for a JSON parser.
std::optional<double> NumberAfter(std::string_view member, std::string_view line) {
  constexpr double kLargest = 1e100;
  const size_t start = line.find(member);
  if (start == std::string_view::npos) return std::nullopt;
  line.remove_prefix(start + member.size());
  double number = 0;
  if (!absl::SimpleAtod(line.substr(0, line.find_first_of(",}")), &number)) return std::nullopt;
  return std::abs(number) <= kLargest ? std::optional(number) : std::nullopt;
}

void DropAfter(double steps, Points& points) {
  while (!points.empty() && points.back().x > steps) points.pop_back();
}

}  // namespace

absl::Status WriteLearningCurve(const RunDirectory& directory, std::string_view title) {
  std::ifstream file(directory.metrics());
  if (!file && errno != ENOENT) return absl::ErrnoToStatus(errno, "cannot read " + directory.metrics().string());
  Points training, evaluation;
  for (std::string line; std::getline(file, line);) {
    const std::optional<double> steps = NumberAfter(R"(,"env_steps":)", line);
    if (!line.ends_with('}') || !steps || *steps < 0) continue;
    // An evaluation is written late, at the steps of the weights that it scored. Only a resume takes other lines back.
    const bool is_evaluation = line.find(R"(,"eval/return":)") != std::string::npos;
    DropAfter(*steps, evaluation);
    if (!is_evaluation) DropAfter(*steps, training);
    if (const auto value = NumberAfter(is_evaluation ? R"(,"eval/return":)" : R"(,"train/return":)", line)) {
      (is_evaluation ? evaluation : training).push_back({*steps, *value});
    }
  }
  if (file.bad()) return absl::ErrnoToStatus(errno, "cannot read " + directory.metrics().string());
  const LineChart chart{
      .title = title,
      .x_name = "Environment steps",
      .y_name = "Mean return",
      .lines = {{"Training", "#56a0d3", std::move(training)}, {"Evaluation", "#d55e00", std::move(evaluation)}}};
  return WriteFileAtomically(directory.learning_curve(), {ToSvg(chart)});
}

}  // namespace reprise
