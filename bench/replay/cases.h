// Each starts a `reprise-replay` child, and reaches it over TCP loopback through the client that training uses.
#ifndef BENCH_REPLAY_CASES_H_
#define BENCH_REPLAY_CASES_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "bench/replay/workload.h"

namespace reprise::replay {

// New rows a second, until the last is stored. With a `scale` the table is that much larger, and starts as full as
// MeasureSamples has it.
absl::StatusOr<double> MeasureInserts(const Workload& workload, int scale, int writers);
// Items a second, delivered as arrays, with their priorities written back.
absl::StatusOr<double> MeasureSamples(const Workload& workload, int scale);
// How much the shard's resident memory grows for each item.
absl::StatusOr<double> MeasureMemory(const Workload& workload, int scale);
// The longest insert or sample, in milliseconds, while a full table of 2 GiB is saved.
absl::StatusOr<double> MeasureSnapshotWait(const Workload& workload);

}  // namespace reprise::replay

#endif  // BENCH_REPLAY_CASES_H_
