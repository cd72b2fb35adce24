#include <ATen/ATen.h>
#include <hwy/highway.h>

#include <cmath>
#include <limits>

#include "common/model/moments.h"
#include "common/model/policy.h"
#include "common/spec/spec.h"
#include "common/spec/tape_layout.h"
#include "gmock/gmock.h"
#include "learner/update/table.h"
#include "replay_server/client/sampler.h"
#include "tests/learner/job.h"
#include "tests/learner/reference.h"

namespace reprise {
namespace {

using ::testing::HasSubstr;
using UpdaterTest = DeviceTest;

constexpr float kRewardScale = 1.5;

// Weights that differ from the target's, with statistics that are not the identity.
TrainingState VariedState(const Job& job) {
  TrainingState state;
  for (const uint64_t seed : {1, 2}) {
    std::vector<float> values = job.plan.InitialValues(seed);
    for (float& value : values) value *= 2;
    for (int i = 0; job.plan.flat && i < job.plan.feature_count; ++i) {
      values[job.plan.means + i] = std::sin(static_cast<float>(i + seed));
      values[job.plan.mean_remainders + i] = 0.25;
      values[job.plan.scales + i] = i == 0 ? 9 : 0.5;  // The first feature is often clipped.
    }
    state.sections.insert(state.sections.end(), values.begin(), values.end());
  }
  state.sections.resize(kSectionCount * job.plan.size);
  return state;
}

void ExpectGradientsMatchReference(const Job& job, double tolerance) {
  const TrainingState state = VariedState(job);
  const std::unique_ptr<Updater> updater = job.Start(state);
  ASSERT_TRUE(updater->SetStatistics({}, kRewardScale).ok());
  const UpdateResult result = job.Train(*updater, 0, 1)[0];
  // After one step from zero, Adam's first moment is a tenth of the gradient.
  const at::Tensor gradient = AsDoubles(AllSections(*updater)).view({kSectionCount, -1})[kFirstMomentSection] * 10;

  const at::Tensor start = AsDoubles(state.sections).view({kSectionCount, -1});
  const at::Tensor online = start[kOnlineSection].clone().requires_grad_();
  const ReferenceBatch batch(job.config, job.plan, job.Batch(*updater, 0).get());
  const ReferenceLoss expected =
      ReferenceR2d2(job.config, job.plan, online, start[kTargetSection], batch, kRewardScale);
  expected.loss.backward();
  EXPECT_LT(RelativeError(AsDoubles(result.priorities), expected.priorities), tolerance);
  EXPECT_NEAR(result.gradient_norm / online.grad().norm().item<double>(), 1, tolerance);
  for (const ModelPlan::Tensor& tensor : job.plan.tensors) {
    const auto part = [&](const at::Tensor& flat) { return flat.narrow(0, tensor.offset, tensor.size); };
    EXPECT_LT(RelativeError(part(gradient), part(online.grad())), tolerance) << tensor.name;
  }
}

TEST_P(UpdaterTest, GradientsMatchPlainLibTorch) {
  for (const std::string core : {"lstm", "gru", "none"}) {
    SCOPED_TRACE(core);
    const std::string use = "model.core=" + core;
    ExpectGradientsMatchReference(Job(GetParam(), Observations::kVector, {use}), 1e-4);
    ExpectGradientsMatchReference(Job(GetParam(), Observations::kEveryKind, {use, "replay.window_rows=45"}, 3), 1e-4);
    ExpectGradientsMatchReference(
        Job(GetParam(), Observations::kVector,
            {use, "learner.double_q=false", "learner.value_rescaling=false", "replay.burn_in_rows=0",
             "learner.return_steps=20", "model.previous_action=false", "learner.batch_items=1"}),
        1e-4);
  }
}

TEST_P(UpdaterTest, ImageGradientsMatchPlainLibTorch) {
  for (const std::string stack : {"1", "3", "4"}) {
    SCOPED_TRACE(stack);
    ExpectGradientsMatchReference(
        Job(GetParam(), Observations::kImages, {"model.stacked_frames=" + stack, "learner.batch_items=2"}, 2), 2e-3);
  }
}

// Rounding flips a few ReLUs and a few best actions, so only larger batches come close.
TEST_P(UpdaterTest, GradientsInTheFastestPrecisionAreClose) {
  for (const Observations observations : {Observations::kVector, Observations::kImages}) {
    ExpectGradientsMatchReference(Job(GetParam(), observations,
                                      {"model.precision=auto", "model.core=lstm", "model.width=64",
                                       "learner.batch_items=16", "learner.double_q=false"}),
                                  0.2);
  }
}

TEST(UpdaterOnEachInstructionSet, GradientsMatchPlainLibTorch) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    ExpectGradientsMatchReference(Job(v1::DEVICE_CPU, Observations::kEveryKind, {}), 1e-4);
    ExpectGradientsMatchReference(Job(v1::DEVICE_CPU, Observations::kImages, {"learner.batch_items=1"}), 2e-3);
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST_P(UpdaterTest, StepsMatchLibTorchsAdamWithClipScheduleAndTargets) {
  for (const double target_step : {1.0, 0.25}) {
    const Job job(GetParam(), Observations::kVector,
                  {"learner.max_gradient_norm=0.05", "learner.learning_rate_decay_updates=3",
                   "learner.adam_epsilon=1e-5", "learner.target_step=" + std::to_string(target_step)});
    const TrainingState state = VariedState(job);
    const std::unique_ptr<Updater> updater = job.Start(state);
    constexpr int kUpdates = 9;
    job.Train(*updater, 0, kUpdates);

    const at::Tensor start = AsDoubles(state.sections).view({kSectionCount, -1});
    const std::vector<at::Tensor> expected = start.clone().unbind();
    for (int update = 0; update < kUpdates; ++update) {
      const at::Tensor online = expected[kOnlineSection].clone().requires_grad_();
      const ReferenceBatch batch(job.config, job.plan, job.Batch(*updater, update).get());
      ReferenceR2d2(job.config, job.plan, online, expected[kTargetSection], batch, 1).loss.backward();
      const at::Tensor gradient = online.grad() * (0.05 / online.grad().norm()).clamp_max(1);
      at::_fused_adam_({expected[kOnlineSection]}, {gradient}, {expected[kFirstMomentSection]},
                       {expected[kSecondMomentSection]}, {}, {at::scalar_tensor(update + 1, at::kFloat)},
                       0.001 / std::sqrt(1 + update / 3.0), 0.9, 0.999, 0, 1e-5, false, false);
      if (update % 4 == 3) expected[kTargetSection].lerp_(expected[kOnlineSection], target_step);
    }
    const at::Tensor actual = AsDoubles(AllSections(*updater)).view({kSectionCount, -1});
    for (int section = 0; section < kSectionCount; ++section) {
      EXPECT_LT(RelativeError(actual[section] - start[section], expected[section] - start[section]), 2e-3) << section;
    }
  }
}

TEST_P(UpdaterTest, RecordedUpdatesEqualPlainOnes) {
  for (const Observations observations : {Observations::kVector, Observations::kImages}) {
    const Job job(
        GetParam(), observations,
        {"model.precision=auto", "model.width=64", "learner.batch_items=2", "learner.learning_rate_decay_updates=9"});
    const auto train = [&](bool record) {
      const std::unique_ptr<Updater> updater = job.Start(job.Fresh(), {.record = record, .deterministic = true});
      job.Train(*updater, 0, 50);
      EXPECT_TRUE(updater->SetStatistics(std::vector<float>(job.plan.scales - job.plan.means + 7, 0.5), 2).ok());
      const std::vector<float> priorities = job.Train(*updater, 50, 100).back().priorities;
      return std::pair(priorities, AllSections(*updater));
    };
    const auto recorded = train(true);
    EXPECT_TRUE(recorded == train(false));
    EXPECT_GT(RelativeError(AsDoubles(recorded.second).narrow(0, 0, job.plan.size), AsDoubles(job.Fresh().sections)),
              0.01);
  }
}

TEST_P(UpdaterTest, NonFiniteGradientTakesNoStep) {
  const Job job(GetParam(), Observations::kVector, {"model.precision=auto"});
  const std::unique_ptr<Updater> updater = job.Start(job.Fresh());
  job.Train(*updater, 0, 2);
  const std::vector<float> before = AllSections(*updater);

  const std::shared_ptr<std::byte> batch = job.Batch(*updater, 2);
  const auto layout = replay::BatchLayout::Of(ShardTable(job.config, job.plan), job.config.learner().batch_items());
  std::fill_n(reinterpret_cast<float*>(batch.get() + layout.row_columns[kRewardColumn]), 11,
              std::numeric_limits<float>::infinity());
  ASSERT_TRUE(updater->Submit(batch).ok());
  const UpdateResult result = updater->Collect().value();
  EXPECT_FALSE(result.finite);
  EXPECT_EQ(result.optimizer_steps, 2);
  EXPECT_TRUE(AllSections(*updater) == before);
  EXPECT_TRUE(job.Train(*updater, 3, 4)[0].finite);
}

TEST_P(UpdaterTest, RunningOutOfMemoryNamesTheSettings) {
  if (GetParam() == v1::DEVICE_CPU) GTEST_SKIP() << "the kernel may promise the memory, and then end the process";
  // The first layer's output alone is 268 GB.
  const Job job(GetParam(), Observations::kVector,
                {"model.core=none", "model.width=8192", "learner.batch_items=4096", "replay.window_rows=2000"});
  const std::unique_ptr<Updater> updater = job.Start(job.Fresh());
  const absl::Status status = updater->Submit(job.Batch(*updater, 0));
  EXPECT_TRUE(absl::IsResourceExhausted(status)) << status;
  EXPECT_THAT(status.message(), HasSubstr("learner.batch_items"));
}

// The learner's pass equals the reference, so this also shows that it equals the actor's steps.
TEST_P(UpdaterTest, ActorsStepsEqualAnUnrolledWindow) {
  for (const std::string core : {"lstm", "gru", "none"}) {
    const Job job(GetParam(), Observations::kImages,
                  {"model.core=" + core, "model.stacked_frames=2", "replay.burn_in_rows=0"}, 2);
    const std::vector<float> values = job.Fresh().sections;
    ReferenceBatch batch(job.config, job.plan, job.Batch(*job.Start(job.Fresh()), 0).get());
    batch.columns[kFirstColumn][1].fill_(1);  // The row after the history, where the actor starts.
    const at::Tensor expected = ReferenceQ(job.config, job.plan, AsDoubles(values), batch);

    const std::unique_ptr<Policy> policy = Policy::Create(job.plan, GetParam()).value();
    ASSERT_TRUE(policy->Load(values).ok());
    const std::unique_ptr<PolicyGroup> group = policy->AddGroup(job.config.learner().batch_items()).value();
    for (int64_t step = 0; step < expected.size(0); ++step) {
      const auto row = [&](int column, at::ScalarType type) { return batch.columns[column][step + 1].to(type); };
      std::vector<std::vector<std::byte>> observations;
      for (int key = 0; key < job.plan.spec.observations_size(); ++key) {
        const at::Tensor raw =
            row(kObservationColumn + key, IsImage(job.plan.spec.observations(key)) ? at::kByte : at::kFloat);
        const auto* bytes = static_cast<const std::byte*>(raw.data_ptr());
        observations.emplace_back(bytes, bytes + raw.nbytes());
      }
      const float* scores = group
                                ->Step(observations, row(kFirstColumn, at::kByte).data_ptr<uint8_t>(),
                                       row(kPreviousActionColumn, at::kInt).data_ptr<int32_t>())
                                .value();
      const at::Tensor gap =
          AsDoubles({scores, static_cast<size_t>(expected[step].numel())}).view_as(expected[step]) - expected[step];
      EXPECT_LT((gap - gap.mean(1, true)).abs().max().item<double>(), 1e-5) << core << " at step " << step;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, UpdaterTest, testing::Values(v1::DEVICE_CPU, v1::DEVICE_CUDA), DeviceTest::Name);

}  // namespace
}  // namespace reprise
