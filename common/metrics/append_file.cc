#include "common/metrics/append_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "common/tensor_file/atomic_file.h"

namespace reprise {

absl::StatusOr<std::unique_ptr<AppendFile>> AppendFile::Open(const std::filesystem::path& path) {
  std::error_code reported_by_open;
  std::filesystem::create_directories(path.parent_path(), reported_by_open);
  const int descriptor = open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (descriptor < 0) return absl::ErrnoToStatus(errno, "cannot write " + path.string());
  return std::unique_ptr<AppendFile>(new AppendFile(path, descriptor));
}

AppendFile::~AppendFile() { close(descriptor_); }

absl::Status AppendFile::Append(std::string_view bytes) const {
  const int error = WriteFully(descriptor_, bytes);
  return error == 0 ? absl::OkStatus() : absl::ErrnoToStatus(error, "cannot write " + path_.string());
}

absl::Status AppendFile::EndTornLine() const {
  const off_t size = lseek(descriptor_, 0, SEEK_END);
  char last = '\n';
  if (size > 0 && pread(descriptor_, &last, 1, size - 1) < 0) {
    return absl::ErrnoToStatus(errno, "cannot read " + path_.string());
  }
  return last == '\n' ? absl::OkStatus() : Append("\n");
}

}  // namespace reprise
