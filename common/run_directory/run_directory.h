#ifndef COMMON_RUN_DIRECTORY_RUN_DIRECTORY_H_
#define COMMON_RUN_DIRECTORY_RUN_DIRECTORY_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"

namespace reprise {

struct RunSummary {
  int64_t env_steps = 0;
  int64_t updates = 0;
  double seconds = 0;
  std::optional<double> eval_return;
  bool reached_target = false;
};

// Held until it is destroyed or the process ends, however that ends.
class RunLock {
 public:
  explicit RunLock(int descriptor) : descriptor_(descriptor) {}
  RunLock(const RunLock&) = delete;
  RunLock& operator=(const RunLock&) = delete;
  ~RunLock();

 private:
  const int descriptor_;
};

// Where a run keeps its results. A new run calls CheckUnused and then Lock; a resumed one only Lock.
class RunDirectory {
 public:
  // Touches nothing.
  explicit RunDirectory(std::filesystem::path path) : path_(std::move(path)) {}
  // Makes `parent`/ENV-DATE-TIME, with a number after it if that is taken.
  static absl::StatusOr<RunDirectory> CreateFresh(std::string_view env_name,
                                                  const std::filesystem::path& parent = "runs");

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path config() const { return path_ / "config.yaml"; }
  std::filesystem::path checkpoints() const { return path_ / "checkpoints"; }
  std::filesystem::path latest_checkpoint() const { return checkpoints() / "latest.safetensors"; }
  std::filesystem::path best_checkpoint() const { return checkpoints() / "best.safetensors"; }
  std::filesystem::path metrics() const { return path_ / "metrics.jsonl"; }
  std::filesystem::path episodes() const { return path_ / "episodes.jsonl"; }
  std::filesystem::path learning_curve() const { return path_ / "learning_curve.svg"; }
  std::filesystem::path tensorboard() const { return path_ / "tensorboard"; }
  std::filesystem::path replay() const { return path_ / "replay"; }
  std::filesystem::path logs() const { return path_ / "logs"; }
  std::filesystem::path summary() const { return path_ / "summary.json"; }

  // OK if the directory is missing or holds nothing but logs/, which is all that a failed start leaves, and replay/,
  // which a run's shards make before its learner looks. Touches nothing.
  absl::Status CheckUnused() const;
  // Makes the directory and logs/, and fails at once if another process holds the lock.
  absl::StatusOr<std::unique_ptr<RunLock>> Lock() const;

  // Both are atomic. WriteConfig also makes checkpoints/; from then on the directory counts as used.
  absl::Status WriteConfig(std::string_view yaml) const;
  absl::Status WriteSummary(const RunSummary& result) const;

  // Renames the best checkpoint, if there is one, to best-`epoch`.safetensors.
  absl::Status RetireBestCheckpoint(int64_t epoch) const;
  // Makes the directory unused again. Only for the new run that holds its lock and has nothing worth keeping.
  void RemoveResults() const;

 private:
  std::filesystem::path path_;
};

}  // namespace reprise

#endif  // COMMON_RUN_DIRECTORY_RUN_DIRECTORY_H_
