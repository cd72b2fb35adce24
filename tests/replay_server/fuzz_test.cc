// Seeded damage to what Reprise's own readers take in. Each input is refused and changes nothing, or gives something
// that can be used. Under the address sanitizer, no input reads or writes out of bounds.
#include <fcntl.h>
#include <unistd.h>

#include <random>

#include "common/process/private_folder.h"
#include "common/tensor_file/tensor_file.h"
#include "replay_server/snapshot/frames.h"
#include "replay_server/snapshot/snapshot.h"
#include "tests/replay_server/shared_tables.h"

namespace reprise::replay {
namespace {

using ::absl::StatusCode;
using ::testing::AnyOf;

constexpr int kRounds = 3000;

class FuzzTest : public ::testing::Test {
 protected:
  size_t Below(size_t bound) { return random_() % bound; }

  // One to three changes, each at a place that `where` picks.
  template <typename Where>
  std::string Damage(std::string bytes, const Where& where) {
    for (size_t changes = 1 + Below(3); changes > 0 && !bytes.empty(); --changes) {
      const size_t at = where() % bytes.size();
      const size_t length = std::min(1 + Below(8), bytes.size() - at);
      switch (Below(8)) {
        case 0:
          bytes.erase(at, length);
          break;
        case 1:
          bytes.insert(at, bytes.substr(Below(bytes.size()), length));
          break;
        case 2:
          bytes.replace(at, length, length, Below(2) == 0 ? '\xff' : '\0');
          break;
        case 3:
          bytes[at] = static_cast<char>(random_());
          break;
        default:
          bytes[at] = static_cast<char>(bytes[at] + (Below(2) == 0 ? 1 : -1));
      }
    }
    return bytes;
  }
  std::string Damage(const std::string& bytes) {
    return Damage(bytes, [&] { return random_(); });
  }

  // Reads every item, and then frees it.
  static void Use(const TableSet& tables) {
    for (const TableSet::Entry& entry : tables.List()) {
      if (entry.table == nullptr) continue;
      entry.table->Freeze();
      entry.table->ReadFrozen([&](const Item& item) {
        v1::SampledBatch batch;
        EXPECT_OK(Gather(entry.table->format(), {item.window}, batch));
        return true;
      });
      entry.table->Thaw();
      EXPECT_OK(entry.table->Sample(3, nullptr).status());
      v1::DeleteItemsRequest all;
      all.set_all(true);
      EXPECT_OK(entry.table->Delete(all).status());
    }
  }

  std::mt19937_64 random_{1};
  std::unique_ptr<PrivateFolder> folder_ = Must(PrivateFolder::Create());
  std::filesystem::path path_ = folder_->path() / "file";
  int accepted_ = 0;
  int refused_ = 0;
};

TEST_F(FuzzTest, Blocks) {
  for (int round = 0; round < kRounds; ++round) {
    std::vector<v1::TableSpec> specs = PairOfTables(/*compressed=*/round % 2 == 0);
    PairMaker pair(specs);
    BlockMaker single(specs[0]);
    for (int i = 0; i < 4; ++i) {
      pair.Add(i % 2, i / 3, i, i);
      single.Add(i / 3, i, i);
    }
    if (round % 3 == 0) specs.pop_back();
    const std::string good = (specs.size() == 1 ? single.Finish() : pair.Finish()).SerializeAsString();
    v1::InsertBlock block;
    // The counts and sizes lie at the two ends of the message.
    const auto where = [&] { return Below(3) == 0 ? random_() : good.size() - 30 + Below(50); };
    if (!block.ParseFromString(Damage(good, where))) continue;

    TableSet tables;
    for (const v1::TableSpec& spec : specs) ASSERT_OK(tables.Create(spec));
    JoinedWriter writer = Must(JoinedWriter::Join(tables, OpenAll(specs)));
    const int64_t changes = tables.Changes();
    const absl::Status status = Insert(writer, block);
    ASSERT_THAT(status.code(), AnyOf(StatusCode::kOk, StatusCode::kInvalidArgument)) << status;
    ASSERT_EQ(tables.Changes() > changes, status.ok());
    ++(status.ok() ? accepted_ : refused_);
    Use(tables);
  }
  EXPECT_GT(std::min(accepted_, refused_), kRounds / 50);
}

TEST_F(FuzzTest, SnapshotsWithRightChecksums) {
  for (const bool compressed : {false, true}) {
    TableSet example;
    FillExample(example, compressed);
    ASSERT_OK(WriteSnapshot(example, path_).status());
    std::ifstream stream(path_, std::ios::binary);
    FrameReader in(stream, std::filesystem::file_size(path_));
    std::string good;
    for (char next = in.GetNumber<char>(); in.status().ok(); next = in.GetNumber<char>()) good += next;
    // Most of a small snapshot is the digits of its random states.
    const auto where = [&] {
      size_t at = Below(good.size());
      while (good.substr(at, 8).find_first_not_of("0123456789 ") == std::string::npos) at = Below(good.size());
      return at;
    };
    for (int round = 0; round < kRounds / 2; ++round) {
      const int descriptor = open(path_.c_str(), O_WRONLY | O_CLOEXEC);
      FrameWriter out(descriptor);
      out.Put(Damage(good, where));
      ASSERT_EQ(out.Finish(), 0);
      ASSERT_EQ(ftruncate(descriptor, lseek(descriptor, 0, SEEK_CUR)), 0);
      close(descriptor);
      TableSet tables;
      const absl::Status status = ReadSnapshot(path_, tables);
      ASSERT_THAT(status.code(), AnyOf(StatusCode::kOk, StatusCode::kDataLoss)) << status;
      ++(status.ok() ? accepted_ : refused_);
      if (status.ok()) Use(tables);
    }
  }
  EXPECT_GT(std::min(accepted_, refused_), kRounds / 50);
}

TEST_F(FuzzTest, TensorFiles) {
  const std::vector<float> values = {1, 2, 3, 4, 5, 6};
  ASSERT_OK(WriteTensorFile(path_, {{"a", {{2, 3}, values}}, {"b", {{6}, values}}}, {{"note", "text"}}));
  const std::string good = ReadFile(path_);
  for (int round = 0; round < kRounds; ++round) {
    std::filesystem::remove(path_);  // Some file systems flush a file that is cut and written again.
    WriteFile(path_, Damage(good));
    const absl::StatusOr<TensorFile> file = ReadTensorFile(path_);
    ASSERT_THAT(file.status().code(), AnyOf(StatusCode::kOk, StatusCode::kDataLoss, StatusCode::kFailedPrecondition));
    if (!file.ok()) continue;
    ASSERT_EQ(file->tensors.size(), 2);
    for (const auto& [name, tensor] : file->tensors) ASSERT_EQ(tensor.values, values);
  }
}

}  // namespace
}  // namespace reprise::replay
