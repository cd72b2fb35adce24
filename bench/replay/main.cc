// bench_replay [CASE ...]: one line of JSON for each case, and by default for all.
#include <algorithm>
#include <functional>
#include <iostream>
#include <iterator>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "bench/replay/cases.h"
#include "common/base/status.h"

namespace reprise::replay {
namespace {

struct Case {
  std::string name;
  std::string_view unit;
  std::function<absl::StatusOr<double>()> measure;
};

std::vector<Case> AllCases() {
  std::vector<Case> cases;
  for (const Workload& workload : kWorkloads) {
    const std::string start = absl::StrCat("replay/", workload.name, "/");
    for (const auto& [scale, end] : {std::pair{1, ""}, {10, "_10x"}}) {
      cases.push_back({start + "insert" + end, "rows/s", std::bind_front(MeasureInserts, workload, scale, 1)});
      cases.push_back({start + "sample" + end, "items/s", std::bind_front(MeasureSamples, workload, scale)});
      cases.push_back({start + "memory" + end, "bytes/item", std::bind_front(MeasureMemory, workload, scale)});
    }
    cases.push_back({start + "insert_64_writers", "rows/s", std::bind_front(MeasureInserts, workload, 1, 64)});
    cases.push_back({start + "snapshot_wait", "ms", std::bind_front(MeasureSnapshotWait, workload)});
  }
  return cases;
}

absl::Status Run(std::vector<std::string> names) {
  const std::vector<Case> cases = AllCases();
  if (names.empty()) std::ranges::transform(cases, std::back_inserter(names), &Case::name);
  for (const std::string& name : names) {
    const auto found = std::ranges::find(cases, name, &Case::name);
    if (found == cases.end()) {
      return absl::InvalidArgumentError(
          absl::StrCat("'", name, "' is not one of replay/{transitions,sequences,pixels}/",
                       "{insert,sample,memory,insert_10x,sample_10x,memory_10x,insert_64_writers,snapshot_wait}"));
    }
    ABSL_ASSIGN_OR_RETURN(const double value, found->measure());
    std::cout << absl::StrFormat(R"({"case": "%s", "value": %.0f, "unit": "%s"})", name, value, found->unit) << '\n'
              << std::flush;
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace reprise::replay

int main(int argc, char** argv) {
  const absl::Status status = reprise::replay::Run({argv + 1, argv + argc});
  if (!status.ok()) std::cerr << "error: " << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
