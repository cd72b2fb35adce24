#include "learner/checkpoint.h"

#include <filesystem>

#include "common/process/private_folder.h"
#include "common/tensor_file/tensor_file.h"
#include "gmock/gmock.h"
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
    CheckpointWriter writer(job.plan);
    writer.Save(path_, updater->Capture(kSectionCount).value(), info);
    ASSERT_EQ(writer.Flush(), absl::OkStatus());
  }

  std::vector<float> ResumeForTenMore(const Job& job) const {
    const std::unique_ptr<Updater> updater = job.Start(ReadCheckpoint(path_, job.config.model(), kSectionCount)->state);
    job.Train(*updater, 10, 20);
    return AllSections(*updater);
  }

  std::string Refusal(const Job& job) const {
    return std::string(ReadCheckpoint(path_, job.config.model(), kSectionCount).status().message());
  }

  const std::unique_ptr<PrivateFolder> folder_ = PrivateFolder::Create().value();
  const std::filesystem::path path_ = folder_->path() / "saved.safetensors";
};

TEST_P(CheckpointTest, ResumingGivesTheSameBits) {
  const Job job(GetParam(), Observations::kEveryKind,
                {"model.precision=auto", "learner.learning_rate_decay_updates=5"});
  const std::unique_ptr<Updater> straight = job.Start(job.Fresh());
  job.Train(*straight, 0, 20);
  Save(job);
  EXPECT_TRUE(ResumeForTenMore(job) == AllSections(*straight));
}

TEST_P(CheckpointTest, MovesToAndFromTheCpu) {
  const Job here(GetParam(), Observations::kVector, {});
  const Job cpu(v1::DEVICE_CPU, Observations::kVector, {});
  for (const Job* writer : {&here, &cpu}) {
    Save(*writer);
    EXPECT_LT(RelativeError(AsDoubles(ResumeForTenMore(here)), AsDoubles(ResumeForTenMore(cpu))), 1e-4);
  }
}

TEST_P(CheckpointTest, RefusesAnotherModelByName) {
  Save(Job(GetParam(), Observations::kVector, {"model.previous_action=false"}));
  EXPECT_THAT(Refusal(Job(GetParam(), Observations::kVector, {"model.width=24", "model.previous_action=false"})),
              AllOf(HasSubstr("saved.safetensors"), HasSubstr("flat.weight has shape [23, 8]"), HasSubstr("[24, 8]")));
  EXPECT_THAT(Refusal(Job(GetParam(), Observations::kVector, {"model.core=none"})),
              HasSubstr("layers that the model lacks"));
}

TEST_P(CheckpointTest, RefusesOtherFilesAndLaterFormats) {
  const Job job(GetParam(), Observations::kVector, {});
  ASSERT_TRUE(WriteTensorFile(path_, {}, {}).ok());
  EXPECT_THAT(Refusal(job), HasSubstr("not a Reprise checkpoint"));
  ASSERT_TRUE(WriteTensorFile(path_, {}, {{"checkpoint", R"({"format_version": 2, "new": 1})"}}).ok());
  EXPECT_THAT(Refusal(job), HasSubstr("format 2"));
}

INSTANTIATE_TEST_SUITE_P(, CheckpointTest, testing::Values(v1::DEVICE_CPU, v1::DEVICE_CUDA), DeviceTest::Name);

}  // namespace
}  // namespace reprise
