// Whatever a checkpoint file holds, reading it ends in a checkpoint that fits its plan or in an error that names the
// file, and takes little memory.
#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <cstring>
#include <map>
#include <new>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "common/checkpoint/checkpoint.h"
#include "common/config/config.h"
#include "common/tensor_file/tensor_file.h"
#include "google/protobuf/text_format.h"
#include "tests/scratch.h"

namespace {

// The files here are under 1 MiB.
constexpr size_t kHugeBytes = 16 << 20;

}  // namespace

[[gnu::noinline]] void* operator new(size_t bytes) {
  void* memory = bytes < kHugeBytes ? std::malloc(bytes) : nullptr;
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
[[gnu::noinline]] void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return std::malloc(bytes);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }

namespace reprise {
namespace {

constexpr char kTeamSpec[] = R"pb(
  observations {
    tensor {
      name: "board"
      data_type: DATA_TYPE_FLOAT32
      shape: [ 5, 6, 2 ]
    }
  }
  observations {
    tensor {
      name: "history"
      data_type: DATA_TYPE_FLOAT64
      shape: [ 3, 2 ]
    }
  }
  observations {
    tensor { name: "word" data_type: DATA_TYPE_INT32 shape: 2 }
    categories: [ 200, 100 ]
  }
  agent_count: 3
  actions { choices: [ 2, 3 ] }
  agents { name: "scout_0" }
  agents { name: "scout_1" }
  agents {
    name: "pilot"
    observations: [ 0, 1 ]
    actions { lows: -1 highs: 2 }
  }
  state {
    tensor {
      name: "state"
      data_type: DATA_TYPE_UINT8
      shape: [ 2, 5, 5 ]
    }
  }
)pb";

constexpr char kPixelSpec[] = R"pb(
  observations {
    tensor {
      name: "image"
      data_type: DATA_TYPE_UINT8
      shape: [ 36, 40 ]
    }
  }
  observations { tensor { name: "speed" data_type: DATA_TYPE_FLOAT32 shape: 4 } }
  agent_count: 2
  action_count: 3
)pb";

// Words and numbers, without their quotes: what lies between JSON's punctuation.
std::vector<std::pair<size_t, size_t>> Tokens(const std::string& json, bool only_numbers) {
  constexpr char kPunctuation[] = "{}[]:,\"\\ ";
  std::vector<std::pair<size_t, size_t>> tokens;
  for (size_t begin = json.find_first_not_of(kPunctuation); begin != std::string::npos;) {
    const size_t end = std::min(json.find_first_of(kPunctuation, begin), json.size());
    if (!only_numbers || std::isdigit(static_cast<unsigned char>(json[begin]))) tokens.emplace_back(begin, end - begin);
    begin = json.find_first_not_of(kPunctuation, end);
  }
  return tokens;
}

class CheckpointFuzzTest : public ScratchTest, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "stored") {
      const RunDirectory directory(REPRISE_STORED_RUNS "/format-1");
      config_ = ReadStoredConfig(directory).value();
      sections_ = kSectionCount;
      Put("whole", Contents(directory.latest_checkpoint()));
    } else if (GetParam() == "team") {
      Write(kTeamSpec,
            {"algorithm=mappo", "model.width=4", "model.central_width=4", "model.encoders.history=lookback"});
    } else {
      Write(kPixelSpec, {"algorithm=qmix", "model.width=4", "model.central_width=4", "model.stacked_frames=2"});
    }
    ASSERT_EQ(ReadCheckpoint(Path("whole"), config_, sections_).status(), absl::OkStatus());
  }

  void Write(const char* spec_text, const std::vector<std::string>& settings) {
    v1::EnvironmentSpec spec;
    ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(spec_text, &spec));
    config_ = LoadConfig({}, std::nullopt, settings).value();
    const ModelPlan plan = ModelPlan::Create(config_, spec).value();
    ASSERT_EQ(WriteCheckpoint(Path("whole"), plan, plan.layout.InitialValues(0), {}), absl::OkStatus());
  }

  size_t Below(size_t count) { return random_() % count; }

  void MutateJson(std::string& json) {
    static const std::vector<std::string> kNumbers = {
        "0",     "1",       "2",        "3",          "7",        "-1",         "36",         "400",
        "4096",  "65536",   "500000",   "1048576",    "67108864", "2147483647", "4294967296", "9223372036854775807",
        "1e308", "-1e-320", "16777216", "-2147483648"};
    const size_t kind = Below(8);
    const auto tokens = Tokens(json, /*only_numbers=*/kind < 5);
    if (tokens.empty()) return;
    const auto [begin, size] = tokens[Below(tokens.size())];
    const auto [other, other_size] = tokens[Below(tokens.size())];
    if (kind < 5) {
      json.replace(begin, size, kNumbers[Below(kNumbers.size())]);
    } else if (kind == 5) {
      json.replace(begin, size, json.substr(other, other_size));
    } else if (kind == 6) {
      json.erase(std::min(begin, other), std::max(begin, other) - std::min(begin, other));
    } else {
      json.insert(begin, Below(4) == 0 ? std::string(50'000, '[') : json.substr(other, Below(200)));
    }
  }

  void MutateTensors(std::map<std::string, FloatTensor>& tensors) {
    auto node = tensors.extract(std::next(tensors.begin(), static_cast<int64_t>(Below(tensors.size()))));
    FloatTensor& tensor = node.mapped();
    const size_t kind = Below(5);
    if (kind == 0) return;
    if (kind == 1) node.key() += "x";
    if (kind == 2) std::ranges::reverse(tensor.shape);
    if (kind == 3) tensor.shape.push_back(1);
    if (kind == 4) tensor = {.shape = {0, int64_t{1} << 40}};
    tensors.insert(std::move(node));
  }

  // With a checksum that matches.
  absl::Status Read(const TensorFile& file) {
    std::map<std::string, FloatTensorView> views;
    for (const auto& [name, tensor] : file.tensors) views[name] = {tensor.shape, tensor.values};
    EXPECT_EQ(WriteTensorFile(Path("mutant"), views, file.metadata), absl::OkStatus());
    return Read(Path("mutant"));
  }

  absl::Status Read(const std::filesystem::path& path) {
    const absl::StatusOr<Checkpoint> read = ReadCheckpoint(path, config_, sections_);
    if (read.ok()) {
      EXPECT_EQ(read->state.sections.size(), sections_ * read->plan.size());
    } else {
      EXPECT_THAT(read.status().message(), testing::HasSubstr(path.string()));
    }
    return read.status();
  }

  v1::RunConfig config_;
  int sections_ = 1;
  // --gtest_random_seed gives other mutations.
  std::mt19937_64 random_{static_cast<uint64_t>(GTEST_FLAG_GET(random_seed))};
};

TEST_P(CheckpointFuzzTest, RefusesDamage) {
  const std::string whole = Contents(Path("whole"));
  for (int round = 0; round < 200; ++round) {
    std::string bytes = whole;
    if (round % 4 == 0) {
      bytes.resize(Below(bytes.size()));
    } else {
      // The header's length, the header, or anywhere.
      char& byte = bytes[Below(round % 4 == 1 ? sizeof(uint64_t) : round % 4 == 2 ? 1000 : bytes.size())];
      byte = static_cast<char>(byte ^ (1 << Below(8)));
    }
    EXPECT_FALSE(Read(Put("mutant", bytes)).ok()) << round;
  }
}

TEST_P(CheckpointFuzzTest, SurvivesAnyHeader) {
  const std::string whole = Contents(Path("whole"));
  uint64_t length = 0;
  std::memcpy(&length, whole.data(), sizeof(length));
  int refused = 0;
  for (int round = 0; round < 200; ++round) {
    std::string header = whole.substr(sizeof(length), length);
    MutateJson(header);
    const uint64_t mutated = header.size();
    header.insert(0, reinterpret_cast<const char*>(&mutated), sizeof(mutated));
    refused += Read(Put("mutant", header + whole.substr(sizeof(length) + length))).ok() ? 0 : 1;
  }
  EXPECT_GT(refused, 150);
}

TEST_P(CheckpointFuzzTest, SurvivesAnyContentsUnderARightChecksum) {
  const TensorFile whole = ReadTensorFile(Path("whole")).value();
  std::set<absl::StatusCode> outcomes;
  for (int round = 0; round < 300; ++round) {
    TensorFile file = whole;
    std::string& info = file.metadata["checkpoint"];
    for (size_t left = 1 + Below(2); left > 0; --left) Below(6) == 0 ? MutateTensors(file.tensors) : MutateJson(info);
    SCOPED_TRACE(info.substr(0, 2000));
    outcomes.insert(Read(file).code());
  }
  // The mutations reach the JSON, the spec and the shapes.
  EXPECT_THAT(outcomes,
              testing::IsSupersetOf({absl::StatusCode::kOk, absl::StatusCode::kDataLoss,
                                     absl::StatusCode::kInvalidArgument, absl::StatusCode::kFailedPrecondition}));
}

TEST_P(CheckpointFuzzTest, RefusesASpecThatOutgrowsItsTensors) {
  constexpr std::string_view kShape = R"("shape":[")";
  const TensorFile whole = ReadTensorFile(Path("whole")).value();
  const std::string& info = whole.metadata.at("checkpoint");
  int refused = 0;
  for (size_t at = info.find(kShape); at != std::string::npos; at = info.find(kShape, at + 1)) {
    TensorFile file = whole;
    file.metadata["checkpoint"].insert(at + kShape.size(), "99999");
    refused += absl::IsFailedPrecondition(Read(file)) ? 1 : 0;
  }
  EXPECT_GT(refused, 0);
}

INSTANTIATE_TEST_SUITE_P(, CheckpointFuzzTest, testing::Values("stored", "team", "pixels"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace reprise
