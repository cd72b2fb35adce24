#ifndef REPLAY_SERVER_TABLE_GATHER_H_
#define REPLAY_SERVER_TABLE_GATHER_H_

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "replay_server/format/table_format.h"
#include "replay_server/table/run.h"
#include "reprise/v1/replay.pb.h"

namespace reprise::replay {

// Fills in the batch's data from held windows. RESOURCE_EXHAUSTED if that would be more than kMaxBatchBytes.
absl::Status Gather(const TableFormat& format, absl::Span<Run* const> windows, v1::SampledBatch& batch);

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_TABLE_GATHER_H_
