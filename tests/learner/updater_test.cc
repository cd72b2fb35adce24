#include <cmath>
#include <cstring>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "common/spec/spec.h"
#include "gmock/gmock.h"
#include "tests/learner/job.h"

namespace reprise {
namespace {

using enum Observations;
using ::testing::HasSubstr;
using UpdaterTest = DeviceTest;

TEST_P(UpdaterTest, RecordedUpdatesEqualPlainOnes) {
  const std::vector<std::pair<Game, std::vector<std::string>>> cases = {
      {{kVector}, {"learner.batch_items=2"}},
      {{kImages}, {"learner.batch_items=2"}},
      {{kVector, 3}, {"algorithm=qmix", "agents.sharing=separate"}},
      {{kVector, 3}, {"algorithm=vdn"}},
      {{.actions = Actions::kBox}, {"algorithm=ppo", "ppo.sequence_rows=6", "ppo.minibatch_sequences=4"}},
      {{kVector, 3}, {"algorithm=mappo", "agents.sharing=separate"}}};
  for (auto [game, settings] : cases) {
    SCOPED_TRACE(settings[0]);
    settings.insert(settings.end(),
                    {"model.precision=auto", "model.width=64", "learner.learning_rate_decay_updates=9"});
    const Job job(GetParam(), game, settings);
    const FeatureRow& row = job.plan.networks[0].encoders.parts.back().features;
    const Statistics statistics{row.means, std::vector<float>(row.scales - row.means + 7, 0.5)};
    const auto train = [&](bool record) {
      const std::unique_ptr<Updater> updater = job.Start(job.Fresh(), {.record = record, .deterministic = true});
      job.Train(*updater, 0, 50);
      EXPECT_EQ(updater->SetStatistics({statistics}, 2), absl::OkStatus());
      const UpdateResult last = job.Train(*updater, 50, 100).back();
      return std::tuple(AllSections(*updater), last.priorities, last.figures);
    };
    const auto recorded = train(true);
    EXPECT_TRUE(recorded == train(false));
    const auto online = absl::MakeConstSpan(std::get<0>(recorded)).first(job.plan.size());
    EXPECT_GT(RelativeError(online, job.Fresh().sections), 0.01);
  }
}

TEST_P(UpdaterTest, NonFiniteGradientTakesNoStep) {
  for (const std::string algorithm : {"r2d2", "qmix", "ppo", "mappo"}) {
    SCOPED_TRACE(algorithm);
    const Job job(GetParam(), {kVector, 2}, {"model.precision=auto", "algorithm=" + algorithm});
    const std::unique_ptr<Updater> updater = job.Start(job.Fresh());
    const int64_t steps = job.Train(*updater, 0, 2).back().optimizer_steps;
    const std::vector<float> before = AllSections(*updater);

    const HostBatch batch = job.Batch(*updater, 2);
    std::fill_n(batch.Column<float>(kRewardColumn), batch.rows * 2, std::numeric_limits<float>::infinity());
    const UpdateResult result = UpdateOnce(*updater, batch);
    EXPECT_FALSE(result.finite);
    EXPECT_EQ(result.optimizer_steps, steps);
    EXPECT_TRUE(AllSections(*updater) == before);
    EXPECT_TRUE(job.Train(*updater, 3, 4)[0].finite);
  }
}

TEST_P(UpdaterTest, ABatchWithNothingToLearnFromMovesNothing) {
  for (const std::string algorithm : {"r2d2", "qmix", "ppo", "mappo"}) {
    SCOPED_TRACE(algorithm);
    const Job job(GetParam(), {kVector, 2}, {"algorithm=" + algorithm});
    const std::unique_ptr<Updater> updater = job.Start(job.Varied());
    const UpdateResult result = UpdateOnce(*updater, HostBatch(job.config, job.plan, *updater));
    EXPECT_TRUE(result.finite);
    for (const auto& [name, value] : result.figures) EXPECT_TRUE(std::isfinite(value)) << name;
    EXPECT_TRUE(AllSections(*updater) == job.Varied().sections);
  }
}

TEST_P(UpdaterTest, NothingBeforeAResetMatters) {
  for (const std::string algorithm : {"r2d2", "qmix", "ppo", "mappo"}) {
    const Job job(GetParam(), {kImages, 2}, {"algorithm=" + algorithm, "model.stacked_frames=2", "model.core=lstm"});
    const WindowShape window = WindowShape::Of(job.config);
    // The episode ends on the first row that could be in the loss.
    const int64_t end = window.history + window.burn_in;
    const auto learn = [&](int seed) {
      const std::unique_ptr<Updater> updater = job.Start(job.Varied());
      const HostBatch batch = job.Batch(*updater, 0);
      const HostBatch other = job.Batch(*updater, seed);
      std::memcpy(batch.states(), other.states(), batch.items * 2 * job.plan.StateWidth() * sizeof(float));
      for (int64_t row = 0; row < batch.items * batch.rows; row += batch.rows) {
        for (int column = 0; column < std::ssize(job.plan.tape.columns); ++column) {
          const int64_t bytes = TensorBytes(job.plan.tape.columns[column]);
          std::memcpy(batch.Column<char>(column) + row * bytes, other.Column<char>(column) + row * bytes,
                      (end + 1) * bytes);
        }
        std::fill_n(batch.Column<uint8_t>(kStandingColumn) + (row + end) * 2, 2, v1::STANDING_TRUNCATED);
        std::fill_n(batch.Column<uint8_t>(kFirstColumn) + (row + end + 1) * 2, 2, 1);
      }
      const UpdateResult result = UpdateOnce(*updater, batch);
      EXPECT_GT(result.figures.at("learner/gradient_norm"), 0);
      return std::tuple(AllSections(*updater), result.priorities, result.figures);
    };
    EXPECT_TRUE(learn(1) == learn(2)) << algorithm;
  }
}

TEST_P(UpdaterTest, RunningOutOfMemoryNamesTheSettings) {
  if (GetParam() == v1::DEVICE_CPU) GTEST_SKIP() << "the kernel may promise the memory, and then end the process";
  // The first layer's output alone is 268 GB.
  const Job job(GetParam(), Game(),
                {"model.core=none", "model.width=8192", "learner.batch_items=4096", "replay.window_rows=2000"});
  const std::unique_ptr<Updater> updater = job.Start(job.Fresh());
  const absl::Status status = updater->Submit(job.Batch(*updater, 0).memory);
  EXPECT_TRUE(absl::IsResourceExhausted(status)) << status;
  EXPECT_THAT(status.message(), HasSubstr("learner.batch_items"));
}

INSTANTIATE_TEST_SUITE_P(, UpdaterTest, testing::Values(v1::DEVICE_CPU, v1::DEVICE_CUDA), DeviceTest::Name);

}  // namespace
}  // namespace reprise
