#ifndef COMMON_BASE_INSTALLED_FILE_H_
#define COMMON_BASE_INSTALLED_FILE_H_

#include <filesystem>
#include <string_view>

namespace reprise {

// A file that was built or packed with this program, such as "lib/NAME.so". The program itself is in bin/.
inline std::filesystem::path InstalledFile(std::string_view path) {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / path;
}

}  // namespace reprise

#endif  // COMMON_BASE_INSTALLED_FILE_H_
