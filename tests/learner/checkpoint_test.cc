#include "common/checkpoint/checkpoint.h"

#include <filesystem>

#include "absl/strings/str_replace.h"
#include "common/process/private_folder.h"
#include "common/tensor_file/tensor_file.h"
#include "gmock/gmock.h"
#include "learner/checkpoint_writer.h"
#include "tests/learner/job.h"

namespace reprise {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

class CheckpointTest : public DeviceTest {
 protected:
  // Trains 10 updates, and saves.
  void Save(const Job& job) const {
    const std::unique_ptr<Updater> updater = job.Start(job.Fresh());
    const UpdateResult last = job.Train(*updater, 0, 10).back();
    v1::CheckpointInfo info;
    info.mutable_version()->set_updates(last.updates);
    info.set_optimizer_steps(last.optimizer_steps);
    CheckpointWriter writer(job.plan, [] {});
    writer.Save(path_, updater->Capture(kSectionCount).value(), info);
    ASSERT_EQ(writer.Flush(), absl::OkStatus());
  }

  std::vector<float> ResumeForTenMore(const Job& job) const {
    const std::unique_ptr<Updater> updater = job.Start(ReadCheckpoint(path_, job.config, kSectionCount)->state);
    job.Train(*updater, 10, 20);
    return AllSections(*updater);
  }

  std::string Refusal(const Job& job) const {
    return std::string(ReadCheckpoint(path_, job.config, kSectionCount).status().message());
  }

  const std::unique_ptr<PrivateFolder> folder_ = PrivateFolder::Create().value();
  const std::filesystem::path path_ = folder_->path() / "saved.safetensors";
};

TEST_P(CheckpointTest, ResumingGivesTheSameBits) {
  for (const std::string algorithm : {"r2d2", "qmix", "ppo", "mappo"}) {
    const Job job(GetParam(), {Observations::kEveryKind, 2},
                  {"algorithm=" + algorithm, "model.precision=auto", "learner.learning_rate_decay_updates=5"});
    const std::unique_ptr<Updater> straight = job.Start(job.Fresh());
    job.Train(*straight, 0, 20);
    Save(job);
    EXPECT_TRUE(ResumeForTenMore(job) == AllSections(*straight)) << algorithm;
  }
}

TEST_P(CheckpointTest, MovesToAndFromTheCpu) {
  const Job here(GetParam(), Game(), {});
  const Job cpu(v1::DEVICE_CPU, Game(), {});
  for (const Job* writer : {&here, &cpu}) {
    Save(*writer);
    EXPECT_LT(RelativeError(ResumeForTenMore(here), ResumeForTenMore(cpu)), 1e-4);
  }
}

TEST_P(CheckpointTest, RefusesAnotherModelByName) {
  Save(Job(GetParam(), Game(), {"model.previous_action=false"}));
  EXPECT_THAT(Refusal(Job(GetParam(), Game(), {"model.width=24", "model.previous_action=false"})),
              AllOf(HasSubstr("saved.safetensors"), HasSubstr("flat.weight has shape [23, 8]"), HasSubstr("[24, 8]")));
  EXPECT_THAT(Refusal(Job(GetParam(), Game(), {"model.core=none"})), HasSubstr("layers that the model lacks"));
}

TEST_P(CheckpointTest, RefusesOtherFilesAndLaterFormats) {
  const Job job(GetParam(), Game(), {});
  ASSERT_TRUE(WriteTensorFile(path_, {}, {}).ok());
  EXPECT_THAT(Refusal(job), HasSubstr("not a Reprise checkpoint"));
  ASSERT_TRUE(WriteTensorFile(path_, {}, {{"checkpoint", R"({"format_version": 3, "new": 1})"}}).ok());
  EXPECT_THAT(Refusal(job), HasSubstr("format 3"));
}

TEST(StoredCheckpoint, Format1KeepsItsMoments) {
  const RunDirectory directory(REPRISE_STORED_RUNS "/format-1");
  const Checkpoint checkpoint =
      ReadCheckpoint(directory.latest_checkpoint(), ReadStoredConfig(directory).value(), kSectionCount).value();
  const v1::Moments& moments = checkpoint.info.moments();
  EXPECT_THAT(moments.counts(), testing::ElementsAre(45056));
  EXPECT_EQ(moments.reward_count(), 11264);

  // The stored weights hold the scales that the release worked out from its one count.
  const std::vector<Statistics> statistics = FeatureStatistics(checkpoint.plan, moments);
  ASSERT_EQ(statistics.size(), 1);
  const FeatureRow& row = checkpoint.plan.networks[0].encoders.parts[0].features;
  for (int i = 0; i < 3; ++i) {
    EXPECT_NEAR(statistics[0].values[row.scales - row.means + i], checkpoint.state.sections[row.scales + i], 0.01);
  }
}

TEST(StoredCheckpoint, Format1sCountGoesToEachNormalizedKey) {
  const auto folder = PrivateFolder::Create().value();
  const std::filesystem::path path = folder->path() / "saved.safetensors";
  const Job job(v1::DEVICE_CPU, {Observations::kEveryKind}, {});
  v1::CheckpointInfo info;
  info.mutable_moments()->mutable_means()->resize(7 + 2 * (38 + 1), 1);
  *info.mutable_moments()->mutable_squared_deviations() = info.moments().means();
  ASSERT_EQ(WriteCheckpoint(path, job.plan, job.Fresh().sections, info), absl::OkStatus());

  TensorFile file = ReadTensorFile(path).value();
  file.metadata["checkpoint"] = absl::StrReplaceAll(
      file.metadata["checkpoint"],
      {{R"("format_version":2)", R"("format_version":1)"}, {R"("moments":{)", R"("moments":{"count":"12",)"}});
  std::map<std::string, FloatTensorView> tensors;
  for (const auto& [name, tensor] : file.tensors) tensors[name] = {tensor.shape, tensor.values};
  ASSERT_EQ(WriteTensorFile(path, tensors, file.metadata), absl::OkStatus());
  EXPECT_THAT(ReadCheckpoint(path, job.config, 1).value().info.moments().counts(),
              testing::ElementsAre(12, 12, 12, 12, 12));
}

INSTANTIATE_TEST_SUITE_P(, CheckpointTest, testing::Values(v1::DEVICE_CPU, v1::DEVICE_CUDA), DeviceTest::Name);

}  // namespace
}  // namespace reprise
