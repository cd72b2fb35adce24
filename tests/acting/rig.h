// Scripted environments, and an actor that plays them.
#ifndef TESTS_ACTING_RIG_H_
#define TESTS_ACTING_RIG_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "actor/acting/collector.h"
#include "actor/envs/environment.h"
#include "replay_server/client/writer.h"

namespace reprise {

inline constexpr absl::Duration kTimeout = absl::Seconds(30);

// With one actor, in fp32.
v1::RunConfig Configure(std::vector<std::string> settings);

// Writes one copy's step. `actions` is empty at a reset.
using Script = std::function<void(int copy, absl::Span<const int32_t> actions, const CopyStep& out)>;

// A step is scripted only when it is asked for, and is checked as any environment's is.
std::unique_ptr<Stage> ScriptedStage(const v1::RunConfig& config, const v1::EnvironmentSpec& spec, Script script);
std::unique_ptr<Stage> BuiltinStage(const v1::RunConfig& config);

// Every action has its entry of `scores`, whatever is seen.
std::vector<float> FixedScores(const ModelPlan& plan, const std::vector<float>& scores);
// New weights, but with a policy that is far from uniform.
std::vector<float> OpinionatedWeights(const ModelPlan& plan, uint64_t seed);

void SaveRun(const std::filesystem::path& path, const v1::RunConfig& config, const ModelPlan& plan,
             const std::vector<float>& weights);

// Plays that many steps of every copy, counting resets, and closes the tapes.
absl::StatusOr<v1::Report> Collect(Stage& stage, replay::Writer& writer, const std::vector<float>& weights, int steps);

// Keeps all that it is given.
class MemoryWriter : public replay::Writer {
 public:
  struct Item {
    // In its stream.
    int64_t first_row = 0;
    std::vector<float> state;
  };

  struct Stream {
    // `index` counts elements, from the first row on.
    template <typename T>
    T Get(int column, int64_t index) const {
      T value;
      std::memcpy(&value, &columns[column].at(index * sizeof(T)), sizeof(T));
      return value;
    }
    bool Acts(int64_t at) const {
      return Get<bool>(kPresentColumn, at) && Get<uint8_t>(kStandingColumn, at) == v1::STANDING_RUNNING;
    }

    int64_t rows = 0;
    std::vector<std::vector<std::byte>> columns;
    std::vector<Item> items;
  };

  explicit MemoryWriter(const Stage& stage) : stage_(stage) {}

  int OpenStream() override;
  void Append(int stream, int64_t rows, absl::Span<const void* const> columns) override;
  absl::Status AddItem(int stream, absl::Span<const void* const> item_columns, std::optional<double>) override;
  void CloseStream(int) override {}
  absl::Status WaitForRoom(absl::Duration) override { return absl::OkStatus(); }
  absl::Status Flush(absl::Duration) override { return absl::OkStatus(); }
  int64_t dropped_items() const override { return 0; }

  std::vector<Stream> streams;

 private:
  const Stage& stage_;
};

}  // namespace reprise

#endif  // TESTS_ACTING_RIG_H_
