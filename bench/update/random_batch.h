#ifndef BENCH_UPDATE_RANDOM_BATCH_H_
#define BENCH_UPDATE_RANDOM_BATCH_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "common/model/plan.h"
#include "learner/update/updater.h"
#include "reprise/v1/config.pb.h"

namespace reprise {

// A batch for `updater`, as replay would deliver it, with random contents. Each row ends its episode with probability
// `end_rate`, and about a quarter of the actions are illegal.
std::shared_ptr<std::byte> RandomBatch(const v1::RunConfig& config, const ModelPlan& plan, const Updater& updater,
                                       double end_rate, uint64_t seed);

}  // namespace reprise

#endif  // BENCH_UPDATE_RANDOM_BATCH_H_
