#ifndef COMMON_METRICS_TENSORBOARD_H_
#define COMMON_METRICS_TENSORBOARD_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/metrics/append_file.h"
#include "common/metrics/metric.h"

namespace reprise {

// Writes scalars to a TensorBoard event file, unbuffered. Thread-safe.
class TensorBoardWriter {
 public:
  // Starts a new file in `folder`, which is made if need be. TensorBoard joins the files of one folder into one run.
  static absl::StatusOr<std::unique_ptr<TensorBoardWriter>> Open(const std::filesystem::path& folder);

  // Names are tags, such as "eval/return".
  absl::Status Write(int64_t step, absl::Span<const Metric> scalars) const;

 private:
  explicit TensorBoardWriter(std::unique_ptr<AppendFile> file) : file_(std::move(file)) {}

  const std::unique_ptr<AppendFile> file_;
};

}  // namespace reprise

#endif  // COMMON_METRICS_TENSORBOARD_H_
