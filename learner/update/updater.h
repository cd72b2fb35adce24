// Updates of the model, as a pipeline. On a GPU nothing here waits unless it says so: a batch is uploaded while the
// update before it runs, and results come back later. On the CPU each update is done when Submit returns.
// This header is free of LibTorch.
#ifndef LEARNER_UPDATE_UPDATER_H_
#define LEARNER_UPDATE_UPDATER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/checkpoint/training_state.h"
#include "common/model/moments.h"
#include "common/model/plan.h"
#include "learner/update/update_result.h"
#include "reprise/v1/config.pb.h"

namespace reprise {

// A copy of the first sections of a TrainingState. Thread-safe, and may outlive its Updater.
class Snapshot {
 public:
  virtual ~Snapshot() = default;
  // Waits until the copy has arrived.
  virtual absl::StatusOr<absl::Span<const float>> Sections() const = 0;
};

struct UpdaterOptions {
  // Whether a GPU replays the update as one captured graph.
  bool record = true;
  // Whether to use only convolution algorithms that give the same bits in every run.
  bool deterministic = false;
};

// Belongs to the thread that created it.
class Updater {
 public:
  // At most this many updates may be submitted and not yet collected.
  static constexpr int kMaxPending = 3;

  // `config` and `plan` must outlive the updater.
  static absl::StatusOr<std::unique_ptr<Updater>> Create(const v1::RunConfig& config, const ModelPlan& plan,
                                                         const TrainingState& start, UpdaterOptions options = {});
  virtual ~Updater() = default;

  // Such as "cpu in bf16".
  virtual std::string Describe() const = 0;
  // Memory for a batch, of the kind that uploads fastest. Thread-safe.
  virtual std::shared_ptr<std::byte> AllocateBatch(int64_t bytes) const = 0;

  // For the updates from now on. `features` is what FeatureStatistics returns.
  virtual absl::Status SetStatistics(absl::Span<const Statistics> features, float reward_scale) = 0;
  // `batch` is laid out as replay::BatchLayout says for the run's table.
  virtual absl::Status Submit(std::shared_ptr<std::byte> batch) = 0;
  // Whether Collect would return at once. An update must be pending.
  virtual bool ResultIsReady() const = 0;
  // Waits for the oldest pending update.
  virtual absl::StatusOr<UpdateResult> Collect() = 0;
  // As of all the updates submitted so far.
  virtual absl::StatusOr<std::shared_ptr<const Snapshot>> Capture(int sections) = 0;
};

}  // namespace reprise

#endif  // LEARNER_UPDATE_UPDATER_H_
