#include "tests/learner/job.h"

#include <ATen/ops/from_blob.h>

#include "absl/log/absl_check.h"
#include "bench/update/random_batch.h"
#include "common/config/config.h"
#include "common/kernels/cuda_loader.h"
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

v1::EnvironmentSpec SpecOf(Observations observations, int agents) {
  v1::EnvironmentSpec spec;
  spec.set_agent_count(agents);
  spec.set_action_count(5);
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
  return spec;
}

}  // namespace

Job::Job(v1::Device device, Observations observations, const std::vector<std::string>& overrides, int agents) {
  config = LoadConfig({}, std::nullopt,
                      {"model.width=23", "model.precision=fp32", "learner.batch_items=5", "replay.window_rows=11",
                       "replay.burn_in_rows=3", "learner.return_steps=3", "learner.target_period_updates=4",
                       "learner.learning_rate=0.001", "learner.max_gradient_norm=0", "learner.discount=0.9",
                       "replay.period_rows=4"})
               .value();
  config = LoadConfig(config, std::nullopt, overrides).value();
  config.mutable_learner()->set_device(device);
  plan = ModelPlan::Create(config.model(), SpecOf(observations, agents)).value();
}

std::unique_ptr<Updater> Job::Start(const TrainingState& state, UpdaterOptions options) const {
  return Updater::Create(config, plan, state, options).value();
}

std::shared_ptr<std::byte> Job::Batch(const Updater& updater, uint64_t seed) const {
  return RandomBatch(config, plan, updater, /*end_rate=*/0.15, seed);
}

std::vector<UpdateResult> Job::Train(Updater& updater, int from, int to) const {
  std::vector<UpdateResult> results;
  for (int seed = from; from + std::ssize(results) < to;) {
    if (seed < to && seed - from - std::ssize(results) < Updater::kMaxPending) {
      ABSL_CHECK_OK(updater.Submit(Batch(updater, seed++)));
    } else {
      results.push_back(updater.Collect().value());
    }
  }
  return results;
}

std::vector<float> AllSections(Updater& updater) {
  const std::shared_ptr<const Snapshot> snapshot = updater.Capture(kSectionCount).value();
  const absl::Span<const float> sections = snapshot->Sections().value();
  return {sections.begin(), sections.end()};
}

at::Tensor AsDoubles(absl::Span<const float> values) {
  return at::from_blob(const_cast<float*>(values.data()), {std::ssize(values)}).to(at::kDouble);
}

double RelativeError(const at::Tensor& actual, const at::Tensor& expected) {
  return actual.sub(expected).norm().item<double>() / (expected.norm().item<double>() + 1e-12);
}

void DeviceTest::SetUp() {
  if (GetParam() == v1::DEVICE_CUDA && !kernels::HasNvidiaGpu()) GTEST_SKIP() << "there is no GPU";
}

}  // namespace reprise
