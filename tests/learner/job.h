// A configuration, a model and batches for it, on each device.
#ifndef TESTS_LEARNER_JOB_H_
#define TESTS_LEARNER_JOB_H_

#include <ATen/core/Tensor.h>

#include <memory>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "learner/update/updater.h"

namespace reprise {

enum class Observations { kVector, kEveryKind, kImages };

struct Job {
  // Small odd sizes in fp32, with `overrides` on top.
  Job(v1::Device device, Observations observations, const std::vector<std::string>& overrides, int agents = 1);

  std::unique_ptr<Updater> Start(const TrainingState& state, UpdaterOptions options = {.deterministic = true}) const;
  TrainingState Fresh(uint64_t seed = 1) const { return {.sections = plan.InitialValues(seed)}; }
  std::shared_ptr<std::byte> Batch(const Updater& updater, uint64_t seed) const;
  // Updates on the batches with seeds `from` to `to` - 1, with the pipeline full.
  std::vector<UpdateResult> Train(Updater& updater, int from, int to) const;

  v1::RunConfig config;
  ModelPlan plan;
};

std::vector<float> AllSections(Updater& updater);
at::Tensor AsDoubles(absl::Span<const float> values);
double RelativeError(const at::Tensor& actual, const at::Tensor& expected);

// Skips CUDA where there is no GPU.
class DeviceTest : public testing::TestWithParam<v1::Device> {
 public:
  static std::string Name(const testing::TestParamInfo<v1::Device>& info) {
    return info.param == v1::DEVICE_CPU ? "cpu" : "cuda";
  }

 protected:
  void SetUp() override;
};

}  // namespace reprise

#endif  // TESTS_LEARNER_JOB_H_
