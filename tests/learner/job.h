// A configuration, a model and batches for it, on each device.
#ifndef TESTS_LEARNER_JOB_H_
#define TESTS_LEARNER_JOB_H_

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "bench/update/random_batch.h"
#include "gtest/gtest.h"
#include "learner/update/updater.h"

namespace reprise {

enum class Observations { kVector, kEveryKind, kImages };
enum class Actions { kDiscrete, kMultiDiscrete, kBox };

// Keys are named "a", "b" and so on.
struct Game {
  v1::EnvironmentSpec Spec() const;

  Observations observations = Observations::kVector;
  int agents = 1;
  Actions actions = Actions::kDiscrete;
  bool has_state = false;
  bool turn_based = false;
  // Whether agent 1 sees only the first key, and has longer actions than the others.
  bool has_odd_agent = false;
};

struct Job {
  // Small odd sizes in fp32, with `overrides` on top.
  Job(v1::Device device, const v1::EnvironmentSpec& spec, const std::vector<std::string>& overrides);
  Job(v1::Device device, const Game& game, const std::vector<std::string>& overrides)
      : Job(device, game.Spec(), overrides) {}

  std::unique_ptr<Updater> Start(const TrainingState& state, UpdaterOptions options = {.deterministic = true}) const;
  TrainingState Fresh(uint64_t seed = 1) const { return {.sections = plan.layout.InitialValues(seed)}; }
  // All sections: weights that differ from the target's, a policy that is far from uniform, and statistics that are not
  // the identity.
  TrainingState Varied() const;
  // For the update that follows `updates` others. Agents come late and leave early, and a few rows are too old for PPO.
  HostBatch Batch(const Updater& updater, int updates) const;
  // Updates on batches `from` to `to` - 1, with the pipeline full.
  std::vector<UpdateResult> Train(Updater& updater, int from, int to) const;

  v1::RunConfig config;
  ModelPlan plan;
};

UpdateResult UpdateOnce(Updater& updater, const HostBatch& batch);
std::vector<float> AllSections(Updater& updater);

// Over `count` elements from `offset` on, or else over all.
template <typename Actual, typename Expected>
double RelativeError(const Actual& actual, const Expected& expected, size_t offset = 0, size_t count = SIZE_MAX) {
  EXPECT_EQ(actual.size(), expected.size());
  double error = 0;
  double size = 0;
  for (size_t i = offset; i - offset < count && i < std::min(actual.size(), expected.size()); ++i) {
    error += std::pow(double{actual[i]} - expected[i], 2);
    size += std::pow(expected[i], 2);
  }
  return std::sqrt(error) / (std::sqrt(size) + 1e-12);
}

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
