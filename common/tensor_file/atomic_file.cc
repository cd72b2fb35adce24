#include "common/tensor_file/atomic_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "absl/strings/str_cat.h"

namespace reprise {
namespace {

// Both return 0 or an errno.
int SyncAndClose(int descriptor) {
  const int error = fsync(descriptor) == 0 ? 0 : errno;
  return close(descriptor) == 0 ? error : errno;
}

int WriteDurably(const std::filesystem::path& path, absl::FunctionRef<int(int)> write) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (descriptor < 0) return errno;
  if (const int error = write(descriptor); error != 0) {
    close(descriptor);
    return error;
  }
  return SyncAndClose(descriptor);
}

}  // namespace

int WriteFully(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(descriptor, bytes.data(), bytes.size()));
    if (written < 0) return errno;
    bytes.remove_prefix(written);
  }
  return 0;
}

absl::Status WriteFileAtomically(const std::filesystem::path& path, absl::Span<const std::string_view> pieces) {
  return StreamFileAtomically(path, [&](int descriptor) {
    for (const std::string_view piece : pieces) {
      if (const int error = WriteFully(descriptor, piece); error != 0) return error;
    }
    return 0;
  });
}

absl::Status StreamFileAtomically(const std::filesystem::path& path, absl::FunctionRef<int(int)> write) {
  // One fixed name, so that the next write takes over what a kill left behind.
  const std::filesystem::path partial = path.string() + ".partial";
  int error = WriteDurably(partial, write);
  if (error == 0 && std::rename(partial.c_str(), path.c_str()) != 0) error = errno;
  if (error != 0) {
    unlink(partial.c_str());
    const bool had_file = access(path.c_str(), F_OK) == 0;
    return absl::ErrnoToStatus(
        error, absl::StrCat("cannot write ", path.string(), had_file ? " (the earlier file is kept)" : ""));
  }
  const int folder = open((path.parent_path() / ".").c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  error = folder < 0 ? errno : SyncAndClose(folder);
  if (error == 0 || error == EINVAL) return absl::OkStatus();  // Some network file systems cannot sync a folder.
  return absl::ErrnoToStatus(error, absl::StrCat("wrote ", path.string(), ", but cannot sync its folder"));
}

}  // namespace reprise
