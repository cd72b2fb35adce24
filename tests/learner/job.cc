#include "tests/learner/job.h"

#include "absl/log/absl_check.h"
#include "common/config/config.h"
#include "common/kernels/cuda_loader.h"
#include "common/spec/algorithm.h"
#include "common/spec/spec.h"

namespace reprise {
namespace {

// CUDA must be loaded before any test touches a tensor.
class LoadCuda : public testing::Environment {
  void SetUp() override {
    if (kernels::HasNvidiaGpu()) ASSERT_EQ(kernels::CudaBackend().status(), absl::OkStatus());
  }
};
const testing::Environment* const kLoadCuda = testing::AddGlobalTestEnvironment(new LoadCuda);

v1::ActionSpec ActionSpecOf(Actions actions, bool longer) {
  v1::ActionSpec spec;
  if (actions == Actions::kBox) {
    spec.mutable_lows()->resize(longer ? 3 : 2, -2);
    spec.mutable_highs()->resize(longer ? 3 : 2, 5);
    return spec;
  }
  spec.add_choices(actions == Actions::kDiscrete ? 5 : 2);
  if (actions == Actions::kMultiDiscrete) spec.add_choices(3);
  if (longer) spec.add_choices(4);
  return spec;
}

std::vector<std::string> SmallSettings(v1::Algorithm algorithm) {
  std::vector<std::string> settings = {"model.width=23",
                                       "model.precision=fp32",
                                       "model.auto_encoders=pixels",
                                       "learner.learning_rate=0.001",
                                       "learner.max_gradient_norm=0",
                                       "learner.discount=0.9"};
  if (IsOnPolicy(algorithm)) {
    // With a tiny ε, Adam would turn rounding errors into whole steps, which the next minibatch sees.
    settings.insert(settings.end(), {"ppo.batch_rollouts=5", "ppo.rollout_rows=12", "ppo.epochs=2",
                                     "ppo.minibatch_sequences=2", "learner.adam_epsilon=1e-4"});
  } else {
    settings.insert(settings.end(),
                    {"learner.batch_items=5", "replay.window_rows=11", "replay.burn_in_rows=3",
                     "learner.return_steps=3", "learner.target_period_updates=4", "replay.period_rows=4"});
  }
  if (IsCentralized(algorithm)) settings.emplace_back("model.central_width=19");
  return settings;
}

}  // namespace

v1::EnvironmentSpec Game::Spec() const {
  v1::EnvironmentSpec spec;
  spec.set_agent_count(agents);
  spec.set_turn_based(turn_based);
  *spec.mutable_actions() = ActionSpecOf(actions, /*longer=*/false);
  const auto add = [&](v1::DataType type, const std::vector<int64_t>& shape,
                       const std::vector<int32_t>& categories = {}) {
    const std::string name(1, static_cast<char>('a' + spec.observations_size()));
    v1::ObservationSpec& observation = *spec.add_observations();
    *observation.mutable_tensor() = MakeTensorSpec(name, type, shape);
    observation.mutable_categories()->Add(categories.begin(), categories.end());
  };
  add(v1::DATA_TYPE_FLOAT32, {7});
  if (observations == Observations::kEveryKind) {
    for (int i = 0; i < 2; ++i) {  // More keys than one kernel call takes.
      add(v1::DATA_TYPE_FLOAT64, {2, 19});
      add(v1::DATA_TYPE_INT8, {});
      add(v1::DATA_TYPE_BOOL, {3});
      add(v1::DATA_TYPE_INT32, {2}, {2, 37});
    }
  } else if (observations == Observations::kImages) {
    add(v1::DATA_TYPE_UINT8, {44, 48});
    add(v1::DATA_TYPE_UINT8, {38, 45, 3});
  }
  if (has_state) *spec.mutable_state()->mutable_tensor() = MakeTensorSpec("state", v1::DATA_TYPE_FLOAT32, {9});
  if (has_odd_agent) {
    for (int agent = 0; agent < agents; ++agent) spec.add_agents()->set_name("agent_" + std::to_string(agent));
    spec.mutable_agents(1)->add_observations(0);
    *spec.mutable_agents(1)->mutable_actions() = ActionSpecOf(actions, /*longer=*/true);
  }
  return spec;
}

Job::Job(v1::Device device, const v1::EnvironmentSpec& spec, const std::vector<std::string>& overrides) {
  ABSL_CHECK_OK(Validate(spec));
  std::vector<std::string> settings = SmallSettings(LoadConfig({}, std::nullopt, overrides).value().algorithm());
  settings.insert(settings.end(), overrides.begin(), overrides.end());
  config = LoadConfig({}, std::nullopt, settings).value();
  config.mutable_learner()->set_device(device);
  plan = ModelPlan::Create(config, spec).value();
}

std::unique_ptr<Updater> Job::Start(const TrainingState& state, UpdaterOptions options) const {
  return Updater::Create(config, plan, state, options).value();
}

TrainingState Job::Varied() const {
  TrainingState state;
  for (const int seed : {1, 2}) {
    std::vector<float> values = plan.layout.InitialValues(seed);
    for (const TensorPlan& tensor : plan.layout.tensors()) {
      for (int i = 0; i < tensor.size; ++i) {
        float& value = values[tensor.offset + i];
        value *= tensor.name.ends_with("policy.output.weight") ? 30 : 2;
        // Pixel layers start this much larger than the others, and would saturate the core.
        if (tensor.name.find("image.") != std::string::npos) value /= std::sqrt(6.0F);
        if (tensor.name.ends_with("features.mean")) value = std::sin(static_cast<float>(i + seed));
        if (tensor.name.ends_with("features.mean_remainder")) value = 0.25;
        if (tensor.name.ends_with("features.scale")) value = i == 0 ? 9 : 0.5;  // The first is often clipped.
        if (tensor.name == "returns.scale" && config.ppo().normalize_returns()) value = static_cast<float>(i + 1) / 2;
      }
    }
    state.sections.insert(state.sections.end(), values.begin(), values.end());
  }
  state.sections.resize(kSectionCount * plan.size());
  return state;
}

HostBatch Job::Batch(const Updater& updater, int updates) const {
  return RandomBatch(config, plan, updater,
                     {.end_rate = 0.1,
                      .leave_rate = 0.08,
                      .late_rate = 0.3,
                      .updates = updates,
                      .most_lag = config.ppo().max_lag_updates() + 1,
                      .seed = static_cast<uint64_t>(updates)});
}

std::vector<UpdateResult> Job::Train(Updater& updater, int from, int to) const {
  std::vector<UpdateResult> results;
  for (int next = from; from + std::ssize(results) < to;) {
    if (next < to && next - from - std::ssize(results) < Updater::kMaxPending) {
      ABSL_CHECK_OK(updater.Submit(Batch(updater, next++).memory));
    } else {
      results.push_back(updater.Collect().value());
    }
  }
  return results;
}

UpdateResult UpdateOnce(Updater& updater, const HostBatch& batch) {
  ABSL_CHECK_OK(updater.Submit(batch.memory));
  return updater.Collect().value();
}

std::vector<float> AllSections(Updater& updater) {
  const std::shared_ptr<const Snapshot> snapshot = updater.Capture(kSectionCount).value();
  const absl::Span<const float> sections = snapshot->Sections().value();
  return {sections.begin(), sections.end()};
}

void DeviceTest::SetUp() {
  if (GetParam() == v1::DEVICE_CUDA && !kernels::HasNvidiaGpu()) GTEST_SKIP() << "there is no GPU";
}

}  // namespace reprise
