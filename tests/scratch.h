#ifndef TESTS_SCRATCH_H_
#define TESTS_SCRATCH_H_

#include <filesystem>
#include <fstream>
#include <iterator>
#include <memory>
#include <string>
#include <string_view>

#include "common/process/private_folder.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace reprise {

inline std::string Contents(const std::filesystem::path& path) {
  std::ifstream stream(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(stream), {}};
}

// A test with an empty folder of its own.
class ScratchTest : public testing::Test {
 protected:
  std::filesystem::path Path(std::string_view name) const { return folder_->path() / name; }

  std::filesystem::path Put(std::string_view name, std::string_view contents) const {
    std::filesystem::remove(Path(name));  // Truncating would make ext4 wait for the disk.
    std::ofstream(Path(name), std::ios::binary) << contents;
    return Path(name);
  }

 private:
  const std::unique_ptr<PrivateFolder> folder_ = PrivateFolder::Create().value();
};

}  // namespace reprise

#endif  // TESTS_SCRATCH_H_
