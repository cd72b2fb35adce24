#ifndef COMMON_PROCESS_PRIVATE_FOLDER_H_
#define COMMON_PROCESS_PRIVATE_FOLDER_H_

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"

namespace reprise {

// A temporary folder that only this user can enter, for Unix sockets. It is removed with its contents.
class PrivateFolder {
 public:
  static absl::StatusOr<std::unique_ptr<PrivateFolder>> Create();
  ~PrivateFolder();

  const std::filesystem::path& path() const { return path_; }
  // The gRPC address of a socket in it.
  std::string SocketAddress(std::string_view name) const { return "unix:" + (path_ / name).string(); }

 private:
  explicit PrivateFolder(std::filesystem::path path) : path_(std::move(path)) {}

  std::filesystem::path path_;
};

}  // namespace reprise

#endif  // COMMON_PROCESS_PRIVATE_FOLDER_H_
