#ifndef COMMON_METRICS_JSON_LINES_H_
#define COMMON_METRICS_JSON_LINES_H_

#include <filesystem>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/types/span.h"
#include "common/metrics/append_file.h"
#include "common/metrics/metric.h"

namespace reprise {

// Appends lines such as {"format_version":1,"length":9,"return":0.5,"info":{"success":1.0}}. A number that is not
// finite is null. Lines are buffered up to 64 KiB. Thread-safe.
class JsonLinesWriter {
 public:
  static absl::StatusOr<std::unique_ptr<JsonLinesWriter>> Open(const std::filesystem::path& path);
  // Flushes, but cannot report an error.
  ~JsonLinesWriter();

  absl::Status Write(absl::Span<const Metric> fields, absl::Span<const Metric> info = {});
  // The buffered lines are dropped if this fails.
  absl::Status Flush();

 private:
  explicit JsonLinesWriter(std::unique_ptr<AppendFile> file) : file_(std::move(file)) {}

  absl::Status FlushLocked() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::unique_ptr<AppendFile> file_;
  absl::Mutex mutex_;
  std::string buffer_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace reprise

#endif  // COMMON_METRICS_JSON_LINES_H_
