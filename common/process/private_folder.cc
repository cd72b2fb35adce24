#include "common/process/private_folder.h"

#include <cerrno>
#include <cstdlib>

namespace reprise {

absl::StatusOr<std::unique_ptr<PrivateFolder>> PrivateFolder::Create() {
  // A socket's whole path must fit in 107 bytes, which a batch job's TMPDIR often does not leave room for.
  constexpr size_t kLongestParent = 64;
  std::error_code error;
  std::filesystem::path parent = std::filesystem::temp_directory_path(error);
  if (error || !parent.is_absolute() || parent.native().size() > kLongestParent) parent = "/tmp";
  std::string path = parent / "reprise-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) return absl::ErrnoToStatus(errno, "cannot make a folder in " + parent.string());
  return std::unique_ptr<PrivateFolder>(new PrivateFolder(path));
}

PrivateFolder::~PrivateFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace reprise
