#ifndef LEARNER_CHECKPOINT_WRITER_H_
#define LEARNER_CHECKPOINT_WRITER_H_

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <thread>

#include "absl/base/thread_annotations.h"
#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "common/checkpoint/checkpoint.h"
#include "learner/update/updater.h"

namespace reprise {

// Writes checkpoints on a thread of its own.
class CheckpointWriter {
 public:
  // `plan` must outlive the writer. `afterwards` is called on its thread whenever it has caught up.
  CheckpointWriter(const ModelPlan& plan, std::function<void()> afterwards);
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
  const std::function<void()> afterwards_;
  mutable absl::Mutex mutex_;
  std::map<std::filesystem::path, Job> jobs_ ABSL_GUARDED_BY(mutex_);
  bool writing_ ABSL_GUARDED_BY(mutex_) = false;
  bool closing_ ABSL_GUARDED_BY(mutex_) = false;
  absl::Status status_ ABSL_GUARDED_BY(mutex_);
  std::jthread thread_;
};

}  // namespace reprise

#endif  // LEARNER_CHECKPOINT_WRITER_H_
