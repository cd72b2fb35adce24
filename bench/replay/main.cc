// bench_replay [CASE ...]: a `reprise-replay` child over TCP loopback, through the client that training uses.
#include <algorithm>
#include <iostream>
#include <iterator>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "bench/replay/workload.h"
#include "common/base/status.h"
#include "replay_server/client/sampler.h"
#include "replay_server/client/tables.h"
#include "replay_server/client/writer.h"
#include "tests/replay_server/shard_process.h"

namespace reprise::replay {
namespace {

constexpr absl::Duration kTimeout = absl::Seconds(60);
constexpr absl::Duration kMeasuredTime = absl::Seconds(3);

// Writes one stream, as the tape does, until `enough(items, time)`. Returns new rows a second, until the last is
// stored.
template <typename Enough>
absl::StatusOr<double> Fill(const Workload& workload, const std::string& address, const Enough& enough) {
  const RecordedRows recorded(workload);
  ABSL_RETURN_IF_ERROR(CreateTable(address, recorded.table(), kTimeout));
  ABSL_ASSIGN_OR_RETURN(const auto writer, Writer::Connect({.addresses = {address}, .table = recorded.table().name()}));
  const int stream = writer->OpenStream();
  std::vector<const void*> columns(recorded.table().row_columns_size());
  const absl::Time start = absl::Now();
  int64_t rows = 0;
  for (int64_t items = 0; items % 100 != 0 || !enough(items, absl::Now() - start); ++items) {
    const int run_rows = items == 0 ? workload.window_rows : workload.period_rows;
    recorded.Find(rows % RecordedRows::kRows, columns);
    writer->Append(stream, run_rows, columns);
    rows += run_rows;
    ABSL_RETURN_IF_ERROR(writer->AddItem(stream, {}));
    ABSL_RETURN_IF_ERROR(writer->WaitForRoom(kTimeout));
  }
  ABSL_RETURN_IF_ERROR(writer->Flush(kTimeout));
  return static_cast<double>(rows) / absl::ToDoubleSeconds(absl::Now() - start);
}

absl::StatusOr<double> MeasureInserts(const Workload& workload, const std::string& address) {
  return Fill(workload, address, [](int64_t, absl::Duration time) { return time >= kMeasuredTime; });
}

// Items a second, delivered as arrays, with their priorities written back.
absl::StatusOr<double> MeasureSamples(const Workload& workload, const std::string& address) {
  ABSL_RETURN_IF_ERROR(
      Fill(workload, address, [&](int64_t items, absl::Duration) { return items >= workload.stored_items; }).status());
  ABSL_ASSIGN_OR_RETURN(const auto sampler,
                        Sampler::Connect({.addresses = {address},
                                          .table = std::string(workload.name),
                                          .batch_items = workload.batch_items,
                                          .threads = static_cast<int>(std::thread::hardware_concurrency())}));
  std::mt19937 random(0);
  std::vector<float> priorities(workload.batch_items);
  ABSL_RETURN_IF_ERROR(sampler->Next(kTimeout).status());
  const absl::Time start = absl::Now();
  int64_t items = 0;
  for (; absl::Now() - start < kMeasuredTime; items += workload.batch_items) {
    ABSL_ASSIGN_OR_RETURN(const Batch batch, sampler->Next(kTimeout));
    std::ranges::generate(priorities, [&] { return std::uniform_real_distribution<float>()(random); });
    ABSL_RETURN_IF_ERROR(sampler->UpdatePriorities(batch.keys, priorities));
  }
  return static_cast<double>(items) / absl::ToDoubleSeconds(absl::Now() - start);
}

struct Case {
  std::string name;
  const Workload* workload;
  absl::StatusOr<double> (*measure)(const Workload&, const std::string&);
  std::string_view unit;
};

absl::Status Run(std::vector<std::string> names) {
  std::vector<Case> cases;
  for (const Workload& workload : kWorkloads) {
    cases.push_back({absl::StrCat("replay/", workload.name, "/insert"), &workload, MeasureInserts, "rows/s"});
    cases.push_back({absl::StrCat("replay/", workload.name, "/sample"), &workload, MeasureSamples, "items/s"});
  }
  if (names.empty()) std::ranges::transform(cases, std::back_inserter(names), &Case::name);
  for (const std::string& name : names) {
    const auto found = std::ranges::find(cases, name, &Case::name);
    if (found == cases.end()) {
      return absl::InvalidArgumentError(
          absl::StrCat("'", name, "' is not one of replay/{transitions,sequences,pixels}/{insert,sample}"));
    }
    const ShardProcess shard;
    ABSL_ASSIGN_OR_RETURN(const double value, found->measure(*found->workload, shard.address()));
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
