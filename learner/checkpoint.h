// Checkpoint files. docs/architecture.md gives the format.
#ifndef LEARNER_CHECKPOINT_H_
#define LEARNER_CHECKPOINT_H_

#include <filesystem>
#include <map>
#include <memory>
#include <thread>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/types/span.h"
#include "common/model/plan.h"
#include "learner/update/training_state.h"
#include "learner/update/updater.h"
#include "reprise/v1/checkpoint.pb.h"

namespace reprise {

struct Checkpoint {
  v1::CheckpointInfo info;
  ModelPlan plan;
  TrainingState state;
};

// `sections` are the first sections of a TrainingState.
absl::Status WriteCheckpoint(const std::filesystem::path& path, const ModelPlan& plan, absl::Span<const float> sections,
                             v1::CheckpointInfo info);

// Reads its first `sections`. Refuses, by name, a file that is damaged, of a later format, or not of this `model`.
absl::StatusOr<Checkpoint> ReadCheckpoint(const std::filesystem::path& path, const v1::ModelConfig& model,
                                          int sections);

// Writes checkpoints on a thread of its own.
class CheckpointWriter {
 public:
  // `plan` must outlive the writer.
  explicit CheckpointWriter(const ModelPlan& plan);
  ~CheckpointWriter();

  // Takes the place of a save to the same path that has not begun.
  void Save(const std::filesystem::path& path, std::shared_ptr<const Snapshot> snapshot, v1::CheckpointInfo info);
  // The first failure so far.
  absl::Status status() const;
  // The same, once all saves are done.
  absl::Status Flush();

 private:
  struct Job {
    std::shared_ptr<const Snapshot> snapshot;
    v1::CheckpointInfo info;
  };

  void Work();

  const ModelPlan& plan_;
  mutable absl::Mutex mutex_;
  std::map<std::filesystem::path, Job> jobs_ ABSL_GUARDED_BY(mutex_);
  bool writing_ ABSL_GUARDED_BY(mutex_) = false;
  bool closing_ ABSL_GUARDED_BY(mutex_) = false;
  absl::Status status_ ABSL_GUARDED_BY(mutex_);
  std::jthread thread_;
};

}  // namespace reprise

#endif  // LEARNER_CHECKPOINT_H_
