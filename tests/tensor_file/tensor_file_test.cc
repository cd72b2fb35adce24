#include "common/tensor_file/tensor_file.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <random>

#include "absl/time/clock.h"
#include "tests/python_check.h"
#include "tests/scratch.h"

namespace reprise {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

class TensorFileTest : public ScratchTest {
 protected:
  absl::Status WriteExample() const {
    const std::vector<float> values = {1, 2, 3, 4, 5, -6.5};
    return WriteTensorFile(
        path_, {{"core.weight", {{2, 3}, values}}, {"scalar", {{}, {values.data(), 1}}}, {"ø", {{0, 4}, {}}}},
        {{"config", "a: \"b\"\n"}});
  }

  absl::Status WriteFilled(float value, int64_t count) const {
    const std::vector<float> values(count, value);
    return WriteTensorFile(path_, {{"a", {{count}, values}}, {"b", {{count}, values}}}, {});
  }

  const std::filesystem::path path_ = Path("model.safetensors");
};

TEST_F(TensorFileTest, ReadsBackWhatItWrote) {
  ASSERT_EQ(WriteExample(), absl::OkStatus());
  const TensorFile file = ReadTensorFile(path_).value();
  EXPECT_THAT(file.metadata, ElementsAre(Pair("config", "a: \"b\"\n")));
  EXPECT_THAT(file.tensors.at("core.weight").shape, ElementsAre(2, 3));
  EXPECT_THAT(file.tensors.at("core.weight").values, ElementsAre(1, 2, 3, 4, 5, -6.5));
  EXPECT_THAT(file.tensors.at("scalar").values, ElementsAre(1));
  EXPECT_THAT(file.tensors.at("ø").shape, ElementsAre(0, 4));
}

TEST_F(TensorFileTest, TheSafetensorsPackageReadsIt) {
  ASSERT_EQ(WriteExample(), absl::OkStatus());
  EXPECT_EQ(PythonCheck(R"(
import sys, safetensors
with safetensors.safe_open(sys.argv[1], "numpy") as file:
    assert file.get_tensor("core.weight").tolist() == [[1, 2, 3], [4, 5, -6.5]]
    assert file.get_tensor("scalar").tolist() == 1
    assert file.get_tensor("\xf8").shape == (0, 4)
    assert file.metadata()["config"] == 'a: "b"\n' and file.metadata()["format_version"] == "1"
)",
                        path_),
            absl::OkStatus());
}

TEST_F(TensorFileTest, RefusesEveryCutAndEveryFlippedBitByName) {
  ASSERT_EQ(WriteExample(), absl::OkStatus());
  const std::string whole = Contents(path_);
  for (size_t i = 0; i < whole.size(); ++i) {
    ASSERT_THAT(ReadTensorFile(Put("cut", whole.substr(0, i))).status().message(), HasSubstr("cut: it is cut"));
    for (int bit = 0; bit < 8; ++bit) {
      std::string flipped = whole;
      flipped[i] = static_cast<char>(flipped[i] ^ (1 << bit));
      const absl::StatusOr<TensorFile> file = ReadTensorFile(Put("flipped", flipped));
      const bool is_padding = whole[i] == ' ' && whole.find_first_not_of(' ', i) == whole.size() - 7 * sizeof(float);
      if (is_padding) continue;
      ASSERT_THAT(file.status().message(), HasSubstr("flipped")) << "byte " << i << ", bit " << bit;
    }
  }
  EXPECT_TRUE(absl::IsDataLoss(ReadTensorFile(Put("longer", whole + "x")).status()));
  EXPECT_TRUE(absl::IsNotFound(ReadTensorFile(Path("gone")).status()));
  EXPECT_THAT(ReadTensorFile(Path(".")).status().message(), HasSubstr("Is a directory"));
}

TEST_F(TensorFileTest, RefusesWhatCouldNotBeReadBack) {
  EXPECT_THAT(WriteTensorFile(path_, {{"a", {{2}, {}}}}, {}).message(), HasSubstr("shape [2] but 0 values"));
  EXPECT_THAT(WriteTensorFile(path_, {}, {{"crc32c", ""}}).message(), HasSubstr("reserved"));
  EXPECT_THAT(WriteTensorFile(path_, {}, {{"a", "\xff"}}).message(), HasSubstr("UTF-8"));
  EXPECT_FALSE(std::filesystem::exists(path_));
}

TEST_F(TensorFileTest, AFailedWriteKeepsTheOldFile) {
  ASSERT_EQ(WriteFilled(1, 10), absl::OkStatus());
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small = {1000, usual.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const absl::Status status = WriteFilled(2, 1000);
  setrlimit(RLIMIT_FSIZE, &usual);
  EXPECT_THAT(status.message(), AllOf(HasSubstr("model.safetensors"), HasSubstr("the earlier file is kept")));
  EXPECT_THAT(ReadTensorFile(path_).value().tensors.at("b").values, Each(1));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(Path(".")), {}), 1);
}

TEST_F(TensorFileTest, AKilledSaveLeavesTheOldOrTheNewFile) {
  constexpr int64_t kCount = 50000;
  ASSERT_EQ(WriteFilled(0, kCount), absl::OkStatus());
  std::mt19937 random(1);
  for (int round = 0; round < 60; ++round) {
    const pid_t saver = fork();
    ASSERT_GE(saver, 0);
    if (saver == 0) {
      // Half of the savers die inside a write, at a chosen byte. The others die at a chosen time.
      const rlimit size = {random() % (2 * kCount * sizeof(float)), RLIM_INFINITY};
      const rlimit no_core = {0, 0};
      std::signal(SIGXFSZ, SIG_DFL);
      setrlimit(RLIMIT_CORE, &no_core);
      if (round % 2 == 0) setrlimit(RLIMIT_FSIZE, &size);
      for (int i = 1; i < 1000; ++i) WriteFilled(static_cast<float>(i), kCount).IgnoreError();
      _exit(0);
    }
    absl::SleepFor(absl::Microseconds(random() % 10000));
    if (round % 2 != 0) kill(saver, SIGKILL);
    waitpid(saver, nullptr, 0);
    const TensorFile file = ReadTensorFile(path_).value();
    ASSERT_EQ(file.tensors.at("b").values, std::vector<float>(kCount, file.tensors.at("a").values.at(0)));
  }
}

}  // namespace
}  // namespace reprise
