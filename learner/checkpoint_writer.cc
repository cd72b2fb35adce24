#include "learner/checkpoint_writer.h"

#include <utility>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace reprise {

CheckpointWriter::CheckpointWriter(const ModelPlan& plan, std::function<void()> afterwards)
    : plan_(plan), afterwards_(std::move(afterwards)), thread_([this] { Work(); }) {}

CheckpointWriter::~CheckpointWriter() {
  const absl::MutexLock lock(mutex_);
  closing_ = true;
}

void CheckpointWriter::Save(const std::filesystem::path& path, std::shared_ptr<const Snapshot> snapshot,
                            v1::CheckpointInfo info) {
  const absl::MutexLock lock(mutex_);
  jobs_[path] = {std::move(snapshot), std::move(info)};
}

absl::Status CheckpointWriter::status() const {
  const absl::MutexLock lock(mutex_);
  return status_;
}

absl::Status CheckpointWriter::Flush() {
  const auto idle = [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return jobs_.empty() && !writing_; };
  const absl::MutexLock lock(mutex_, absl::Condition(&idle));
  return status_;
}

void CheckpointWriter::Work() {
  const auto has_work = [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return !jobs_.empty() || closing_; };
  while (true) {
    std::map<std::filesystem::path, Job> jobs;
    {
      const absl::MutexLock lock(mutex_, absl::Condition(&has_work));
      if (jobs_.empty()) return;
      jobs.swap(jobs_);
      writing_ = true;
    }
    absl::Status status;
    for (const auto& [path, job] : jobs) {
      const absl::StatusOr<absl::Span<const float>> sections = job.snapshot->Sections();
      status.Update(sections.ok() ? WriteCheckpoint(path, plan_, *sections, job.info) : sections.status());
    }
    afterwards_();
    const absl::MutexLock lock(mutex_);
    status_.Update(status);
    writing_ = false;
  }
}

}  // namespace reprise
