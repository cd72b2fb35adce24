#include "tests/acting/rig.h"

#include <algorithm>
#include <utility>

#include "absl/log/absl_check.h"
#include "actor/envs/referee.h"
#include "common/base/status.h"
#include "common/checkpoint/checkpoint.h"
#include "common/config/config.h"
#include "common/spec/agents.h"
#include "common/spec/spec.h"

namespace reprise {
namespace {

class ScriptedPool : public EnvironmentPool {
 public:
  ScriptedPool(const PoolOptions& options, v1::EnvironmentSpec spec, Script script)
      : spec_(std::move(spec)), script_(std::move(script)), referee_(options.env, spec_, 0, options.copies) {}

  const v1::EnvironmentSpec& spec() const override { return spec_; }
  int group_count() const override { return 1; }

  absl::StatusOr<std::optional<Arrival>> Next(absl::Duration, std::optional<int>) override {
    ABSL_RETURN_IF_ERROR(status_);
    const int64_t words = int64_t{spec_.agent_count()} * ActionWords(spec_);
    for (int copy = 0; copy < referee_.copies(); ++copy) {
      const bool resets = referee_.commands()[copy] == v1::COMMAND_RESET;
      script_(copy, resets ? absl::Span<const int32_t>() : absl::MakeConstSpan(actions_).subspan(copy * words, words),
              CopyStep(spec_, referee_.step(), copy, status_));
    }
    ABSL_RETURN_IF_ERROR(referee_.Review());
    return Arrival{.copies = referee_.copies(), .step = &referee_.step()};
  }

  void Act(int, absl::Span<const int32_t> actions) override {
    actions_.assign(actions.begin(), actions.end());
    status_.Update(referee_.Act(actions));
  }
  void Reset(int) override { referee_.Reset(); }

 private:
  const v1::EnvironmentSpec spec_;
  const Script script_;
  Referee referee_;
  std::vector<int32_t> actions_;
  absl::Status status_;
};

}  // namespace

v1::RunConfig Configure(std::vector<std::string> settings) {
  settings.insert(settings.begin(), {"env.name=scripted", "actor.count=1", "model.precision=fp32", "model.width=8"});
  return LoadConfig({}, std::nullopt, settings).value();
}

std::unique_ptr<Stage> ScriptedStage(const v1::RunConfig& config, const v1::EnvironmentSpec& spec, Script script) {
  ABSL_CHECK_OK(Validate(spec));
  auto stage = std::make_unique<Stage>();
  stage->config = config;
  stage->options = {.env = config.env(), .copies = config.actor().env_copies()};
  stage->pool = std::make_unique<ScriptedPool>(stage->options, spec, std::move(script));
  stage->seats.assign(spec.agent_count(), stage->Add(ModelPlan::Create(config, spec).value()).value());
  return stage;
}

std::unique_ptr<Stage> BuiltinStage(const v1::RunConfig& config) {
  return Stage::Open({.env = config.env(), .copies = config.actor().env_copies()}, config).value();
}

std::vector<float> FixedScores(const ModelPlan& plan, const std::vector<float>& scores) {
  std::vector<float> weights(plan.size());
  for (const NetworkPlan& network : plan.networks) std::ranges::copy(scores, &weights[network.action.back().bias]);
  return weights;
}

std::vector<float> OpinionatedWeights(const ModelPlan& plan, uint64_t seed) {
  std::vector<float> weights = plan.layout.InitialValues(seed);
  for (const NetworkPlan& network : plan.networks) {
    const LayerPlan& output = network.action.back();
    for (int64_t i = 0; i < output.outputs * output.inputs; ++i) weights[output.weight + i] *= 500;
  }
  return weights;
}

void SaveRun(const std::filesystem::path& path, const v1::RunConfig& config, const ModelPlan& plan,
             const std::vector<float>& weights) {
  const RunDirectory directory(path);
  std::filesystem::create_directories(directory.checkpoints());
  ABSL_CHECK_OK(directory.WriteConfig(ToYaml(config)));
  ABSL_CHECK_OK(WriteCheckpoint(directory.best_checkpoint(), plan, weights, {}));
}

absl::StatusOr<v1::Report> Collect(Stage& stage, replay::Writer& writer, const std::vector<float>& weights, int steps) {
  v1::Assignment assignment;
  *assignment.mutable_config() = stage.config;
  assignment.set_seed(stage.config.seed());
  Collector collector(assignment, stage, writer);
  ABSL_RETURN_IF_ERROR(collector.Adopt(weights, {}, /*run_steps=*/0));
  for (int step = 0; step < steps; ++step) ABSL_RETURN_IF_ERROR(collector.Step(kTimeout).status());
  ABSL_RETURN_IF_ERROR(collector.Close());
  ABSL_RETURN_IF_ERROR(writer.Flush(kTimeout));
  return collector.TakeReport();
}

int MemoryWriter::OpenStream() {
  streams.emplace_back().columns.resize(stage_.plan().tape.columns.size());
  return static_cast<int>(streams.size()) - 1;
}

void MemoryWriter::Append(int stream, int64_t rows, absl::Span<const void* const> columns) {
  streams[stream].rows += rows;
  for (size_t i = 0; i < columns.size(); ++i) {
    const auto* bytes = static_cast<const std::byte*>(columns[i]);
    std::vector<std::byte>& kept = streams[stream].columns[i];
    kept.insert(kept.end(), bytes, bytes + rows * TensorBytes(stage_.plan().tape.columns[i]));
  }
}

absl::Status MemoryWriter::AddItem(int stream, absl::Span<const void* const> item_columns, std::optional<double>) {
  Item& item = streams[stream].items.emplace_back();
  item.first_row = streams[stream].rows - WindowShape::Of(stage_.config).rows;
  for (const void* column : item_columns) {
    const auto* state = static_cast<const float*>(column);
    item.state.assign(state, state + stage_.plan().tape.slots * stage_.plan().StateWidth());
  }
  return absl::OkStatus();
}

}  // namespace reprise
