#ifndef COMMON_METRICS_APPEND_FILE_H_
#define COMMON_METRICS_APPEND_FILE_H_

#include <filesystem>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"

namespace reprise {

// An unbuffered file that only grows. Thread-safe.
class AppendFile {
 public:
  // Makes the file and its folder if need be.
  static absl::StatusOr<std::unique_ptr<AppendFile>> Open(const std::filesystem::path& path);
  ~AppendFile();

  // After an error, a part of `bytes` may be in the file.
  absl::Status Append(std::string_view bytes) const;
  // Ends the last line, if a crash or a full disk cut it short.
  absl::Status EndTornLine() const;

 private:
  AppendFile(std::filesystem::path path, int descriptor) : path_(std::move(path)), descriptor_(descriptor) {}

  const std::filesystem::path path_;
  const int descriptor_;
};

}  // namespace reprise

#endif  // COMMON_METRICS_APPEND_FILE_H_
