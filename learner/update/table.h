#ifndef LEARNER_UPDATE_TABLE_H_
#define LEARNER_UPDATE_TABLE_H_

#include <string_view>

#include "absl/types/span.h"
#include "common/kernels/portable/tape_view.h"
#include "common/model/plan.h"
#include "reprise/v1/config.pb.h"
#include "reprise/v1/replay.pb.h"

namespace reprise {

inline constexpr std::string_view kTapeTable = "tape";
// Batches that the learner asks of each shard ahead of its need.
inline constexpr int kPrefetchBatches = 2;

// Items sampled per item inserted, for `replay.ratio`.
double SamplesPerInsert(const v1::RunConfig& config);

// The table that each shard holds for a run, with its share of the capacity. With a core, its one item column is the
// recurrent state from before the burn-in.
v1::TableSpec ShardTable(const v1::RunConfig& config, const ModelPlan& plan);

// A batch of that table, from each of its row columns. Its steps start at the burn-in.
kernels::TapeView ViewBatch(const ModelPlan& plan, const WindowShape& window, int items,
                            absl::Span<const void* const> columns);

}  // namespace reprise

#endif  // LEARNER_UPDATE_TABLE_H_
