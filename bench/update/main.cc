// Milliseconds for one update, through the learner's own Updater, with the batches already in host memory.
//
// usage: bench_update update/SHAPE... [key=value ...]
#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "bench/update/random_batch.h"
#include "common/base/clock.h"
#include "common/base/status.h"
#include "common/config/config.h"
#include "common/spec/algorithm.h"
#include "common/spec/spec.h"
#include "deploy/local/report_exit.h"

namespace reprise {
namespace {

constexpr int kBatches = 3;
constexpr int kWarmUpUpdates = 4;
constexpr int kRounds = 11;
constexpr double kRoundSeconds = 0.1;

struct Shape {
  v1::Algorithm algorithm;
  v1::Core core;
  // For PPO, `later_rows` are those of a rollout.
  int items, burn_in, later_rows, width, actions;
  int agents = 1;
  bool pixels = false;
};

absl::StatusOr<Shape> FindShape(const std::string& name) {
  std::map<std::string, Shape> shapes = {
      {"update/small", {v1::ALGORITHM_R2D2, v1::CORE_LSTM, 32, 8, 24, 64, 4}},
      {"update/vector", {v1::ALGORITHM_R2D2, v1::CORE_LSTM, 64, 20, 60, 128, 4}},
      {"update/pixels-small", {v1::ALGORITHM_R2D2, v1::CORE_LSTM, 16, 10, 30, 256, 18, 1, true}},
      {"update/pixels", {v1::ALGORITHM_R2D2, v1::CORE_LSTM, 64, 40, 80, 512, 18, 1, true}},
      {"update/lstm", {v1::ALGORITHM_R2D2, v1::CORE_LSTM, 32, 4, 36, 64, 4}},
      {"update/gru", {v1::ALGORITHM_R2D2, v1::CORE_GRU, 32, 4, 36, 64, 4}},
      {"update/none", {v1::ALGORITHM_R2D2, v1::CORE_NONE, 32, 4, 36, 64, 4}},
      {"update/ppo", {v1::ALGORITHM_PPO, v1::CORE_LSTM, 32, 0, 32, 64, 4}}};
  for (const int agents : {2, 8, 32}) {
    shapes[absl::StrCat("update/qmix/", agents)] = {v1::ALGORITHM_QMIX, v1::CORE_GRU, 32, 4, 36, 64, 4, agents};
    shapes[absl::StrCat("update/mappo/", agents)] = {v1::ALGORITHM_MAPPO, v1::CORE_GRU, 32, 0, 32, 64, 4, agents};
  }
  if (!shapes.contains(name)) return absl::InvalidArgumentError("unknown case " + name);
  return shapes.at(name);
}

v1::RunConfig ConfigFor(const Shape& shape) {
  v1::RunConfig config;
  config.set_algorithm(shape.algorithm);
  config.mutable_model()->set_core(shape.core);
  config.mutable_model()->set_width(shape.width);
  config.mutable_model()->set_stacked_frames(shape.pixels ? 4 : 1);
  config.mutable_learner()->set_device(v1::DEVICE_CPU);
  config.mutable_learner()->set_threads(1);
  config.mutable_learner()->set_learning_rate(1e-4);
  if (IsOnPolicy(shape.algorithm)) {
    v1::PpoConfig& ppo = *config.mutable_ppo();
    ppo.set_batch_rollouts(shape.items);
    ppo.set_rollout_rows(shape.later_rows);
    ppo.set_epochs(4);
    ppo.set_minibatch_sequences(shape.items / 4);
    // The same batches come again and again, and rows that grew too old would be skipped.
    ppo.set_max_lag_updates(1000000);
    return config;
  }
  config.mutable_replay()->set_window_rows(shape.burn_in + shape.later_rows);
  config.mutable_replay()->set_burn_in_rows(shape.burn_in);
  config.mutable_learner()->set_batch_items(shape.items);
  config.mutable_learner()->set_return_steps(shape.algorithm == v1::ALGORITHM_R2D2 ? 5 : 1);
  return config;
}

v1::EnvironmentSpec SpecFor(const Shape& shape) {
  v1::EnvironmentSpec spec;
  spec.set_agent_count(shape.agents);
  spec.set_action_count(shape.actions);
  *spec.add_observations()->mutable_tensor() = shape.pixels ? MakeTensorSpec("frame", v1::DATA_TYPE_UINT8, {84, 84})
                                                            : MakeTensorSpec("vector", v1::DATA_TYPE_FLOAT32, {16});
  return spec;
}

// Seconds per update, with the pipeline as full as the learner keeps it, until the last result is back.
absl::StatusOr<double> Time(Updater& updater, const std::vector<std::shared_ptr<std::byte>>& batches, int updates) {
  const double start = SteadySeconds();
  for (int submitted = 0, collected = 0; collected < updates;) {
    if (submitted < updates && submitted - collected < Updater::kMaxPending) {
      ABSL_RETURN_IF_ERROR(updater.Submit(batches[submitted++ % batches.size()]));
    } else {
      ABSL_ASSIGN_OR_RETURN(const UpdateResult result, updater.Collect());
      if (!result.finite) return absl::InternalError("an update was skipped, so the time would be too low");
      ++collected;
    }
  }
  return (SteadySeconds() - start) / updates;
}

absl::Status Measure(const std::string& name, const std::vector<std::string>& overrides) {
  ABSL_ASSIGN_OR_RETURN(const Shape shape, FindShape(name));
  ABSL_ASSIGN_OR_RETURN(const v1::RunConfig config, LoadConfig(ConfigFor(shape), std::nullopt, overrides));
  ABSL_ASSIGN_OR_RETURN(const ModelPlan plan, ModelPlan::Create(config, SpecFor(shape)));
  ABSL_ASSIGN_OR_RETURN(const auto updater, Updater::Create(config, plan, {.sections = plan.layout.InitialValues(0)}));
  std::vector<std::shared_ptr<std::byte>> batches(kBatches);
  for (uint64_t i = 0; i < kBatches; ++i)
    batches[i] = RandomBatch(config, plan, *updater, {.end_rate = 0.01, .seed = i}).memory;

  ABSL_RETURN_IF_ERROR(Time(*updater, batches, kWarmUpUpdates).status());
  ABSL_ASSIGN_OR_RETURN(const double rough, Time(*updater, batches, 2));
  std::vector<double> times(kRounds);
  for (double& time : times) {
    ABSL_ASSIGN_OR_RETURN(time, Time(*updater, batches, std::max(1, static_cast<int>(kRoundSeconds / rough))));
  }
  std::ranges::sort(times);
  absl::PrintF("{\"case\": \"%s\", \"value\": %.4g, \"unit\": \"ms\", \"mode\": \"%s\"}\n", name,
               1e3 * times[kRounds / 2], updater->Describe());
  return absl::OkStatus();
}

absl::Status Main(const std::vector<std::string>& arguments) {
  std::vector<std::string> overrides;
  std::vector<std::string> cases;
  for (const std::string& argument : arguments)
    (absl::StrContains(argument, '=') ? overrides : cases).push_back(argument);
  for (const std::string& name : cases) ABSL_RETURN_IF_ERROR(Measure(name, overrides));
  return absl::OkStatus();
}

}  // namespace
}  // namespace reprise

int main(int argc, char** argv) { return reprise::ReportExit(reprise::Main({argv + 1, argv + argc})); }
