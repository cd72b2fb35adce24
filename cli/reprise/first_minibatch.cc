#include "cli/reprise/first_minibatch.h"

#include <algorithm>
#include <string>
#include <utility>

#include "actor/acting/collector.h"
#include "common/base/seed.h"
#include "common/base/status.h"
#include "common/kernels/portable/shuffle.h"
#include "common/process/private_folder.h"
#include "common/process/stop_signal.h"
#include "common/spec/algorithm.h"
#include "learner/rollout_queue.h"
#include "learner/update/table.h"
#include "replay_server/client/tables.h"
#include "replay_server/service/server.h"

namespace reprise::cli {
namespace {

constexpr absl::Duration kPatience = absl::Milliseconds(50);
constexpr absl::Duration kTimeout = absl::Seconds(30);
// Filling replay to a large `replay.min_items` would take long, and show nothing new.
constexpr int64_t kMostBatchesPlayed = 4;

enum SeedUse { kWeightSeed, kActorSeed, kShardSeed };

int64_t ItemsToPlay(const v1::RunConfig& config) {
  const int64_t batch = BatchItems(config);
  if (IsOnPolicy(config.algorithm())) return batch;
  return std::clamp(config.replay().min_items(), batch, kMostBatchesPlayed * batch);
}

// Nothing samples while the actor plays, so nothing may hold that back.
v1::TableSpec UnlimitedTable(v1::RunConfig config, const ModelPlan& plan) {
  config.mutable_replay()->set_shards(1);
  v1::TableSpec table = ShardTable(config, plan);
  table.clear_limiter();
  table.mutable_limiter()->set_min_items(1);
  // The last step may complete two items of every stream.
  table.set_capacity_items(ItemsToPlay(config) + 2 * int64_t{config.actor().env_copies()} * plan.spec.agent_count());
  table.set_seed(DeriveSeed(config.seed(), kShardSeed));
  return table;
}

absl::Status Play(const v1::Assignment& assignment, Stage& stage) {
  ABSL_ASSIGN_OR_RETURN(const auto writer, Collector::OpenWriter(assignment));
  Collector collector(assignment, stage, *writer);
  const std::vector<float> weights = stage.plan().layout.InitialValues(DeriveSeed(stage.config.seed(), kWeightSeed));
  ABSL_RETURN_IF_ERROR(collector.Adopt(weights, {}, /*run_steps=*/0));
  // Groups take turns, so that the seed decides everything.
  for (int group = 0; collector.total_items() < ItemsToPlay(stage.config);) {
    if (StopRequested()) return absl::CancelledError("stopped before a batch was complete");
    ABSL_RETURN_IF_ERROR(writer->WaitForRoom(kTimeout));
    ABSL_ASSIGN_OR_RETURN(const bool stepped, collector.Step(kPatience, group));
    if (stepped) group = (group + 1) % stage.pool->group_count();
  }
  return writer->Flush(kTimeout);
}

absl::StatusOr<replay::Batch> Draw(const v1::RunConfig& config, const v1::TableSpec& table,
                                   const std::string& address) {
  const auto allocate = [](int64_t bytes) {
    const auto block = std::make_shared<std::vector<std::byte>>(bytes);
    return std::shared_ptr<std::byte>(block, block->data());
  };
  const replay::SamplerOptions options{.addresses = {address},
                                       .table = table.name(),
                                       .batch_items = BatchItems(config),
                                       .prefetch_batches = 0,
                                       .allocate = allocate};
  std::unique_ptr<replay::Sampler> sampler;
  if (IsOnPolicy(config.algorithm())) {
    ABSL_ASSIGN_OR_RETURN(sampler, RolloutQueue::Connect(options, table, /*piece_items=*/1));
  } else {
    ABSL_ASSIGN_OR_RETURN(sampler, replay::Sampler::Connect(options));
  }
  return sampler->Next(kTimeout);
}

void Cut(const v1::RunConfig& config, FirstMinibatch& minibatch) {
  const int items = minibatch.tape.items;
  minibatch.shape = WindowShape::Of(config);
  if (!IsOnPolicy(config.algorithm())) {
    for (int item = 0; item < items; ++item) minibatch.sequences.push_back({.item = item});
    return;
  }
  // Advantages are worked out over whole rollouts, so a sequence needs no row to bootstrap from.
  const MinibatchShape cut = MinibatchShape::Of(config);
  minibatch.shape.tail = 0;
  minibatch.shape.rows = minibatch.shape.history + cut.sequence_rows;
  const kernels::SequenceOrder order{
      .items = items, .sequences = cut.sequences, .seed = static_cast<uint64_t>(config.seed()), .epoch = 0};
  for (int place = 0; place < cut.minibatch_sequences; ++place) {
    const auto [item, part] = order.At(place, /*updates=*/0);
    minibatch.sequences.push_back({.item = item, .first_row = part * cut.sequence_rows});
  }
}

}  // namespace

absl::StatusOr<FirstMinibatch> FirstMinibatch::Collect(const v1::RunConfig& config) {
  if (config.env().name() == "remote") {
    return absl::InvalidArgumentError("remote environments cannot be inspected: name one that Reprise can start");
  }
  ABSL_ASSIGN_OR_RETURN(const auto folder, PrivateFolder::Create());
  ABSL_ASSIGN_OR_RETURN(const auto shard, replay::Server::Start(folder->SocketAddress("shard")));
  v1::Assignment assignment;
  *assignment.mutable_config() = config;
  assignment.set_seed(DeriveSeed(config.seed(), kActorSeed));
  assignment.add_shard_addresses(shard->address());
  assignment.set_table(kTapeTable);
  ABSL_ASSIGN_OR_RETURN(const auto stage, Collector::OpenStage(assignment, ""));
  const v1::TableSpec table = UnlimitedTable(config, stage->plan());
  ABSL_RETURN_IF_ERROR(replay::CreateTable(shard->address(), table, kTimeout));
  ABSL_RETURN_IF_ERROR(Play(assignment, *stage));
  ABSL_ASSIGN_OR_RETURN(replay::Batch batch, Draw(config, table, shard->address()));

  FirstMinibatch minibatch{.plan = stage->plan(), .memory = std::move(batch.memory)};
  for (const int64_t offset : replay::BatchLayout::Of(table, BatchItems(config)).row_columns) {
    minibatch.columns.push_back(minibatch.memory.get() + offset);
  }
  minibatch.tape = ViewBatch(minibatch.plan, WindowShape::Of(config), BatchItems(config), minibatch.columns);
  Cut(config, minibatch);
  return minibatch;
}

int FirstMinibatch::Agent(int64_t at) const {
  return plan.tape.agent == TapeLayout::kNone ? 0 : static_cast<const int32_t*>(columns[plan.tape.agent])[at];
}

std::string_view FirstMinibatch::Use(int row) const {
  if (row < shape.history) return "stack";
  if (row < shape.history + shape.burn_in) return "burn-in";
  return row < shape.rows - shape.tail ? "learn" : "bootstrap";
}

}  // namespace reprise::cli
