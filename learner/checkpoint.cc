#include "learner/checkpoint.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/status.h"
#include "common/model/moments.h"
#include "common/spec/spec.h"
#include "common/tensor_file/tensor_file.h"
#include "google/protobuf/json/json.h"

namespace reprise {
namespace {

constexpr int kFormatVersion = 1;
constexpr char kInfoKey[] = "checkpoint";
constexpr std::array<std::string_view, kSectionCount> kSectionNames = {"online", "target", "adam_first", "adam_second"};

std::string StoredName(int section, const ModelPlan::Tensor& tensor) {
  return absl::StrCat(kSectionNames[section], "/", tensor.name);
}

absl::StatusOr<v1::CheckpointInfo> ParseInfo(const TensorFile& file) {
  v1::CheckpointInfo info;
  const auto json = file.metadata.find(kInfoKey);
  if (json == file.metadata.end() ||
      !google::protobuf::json::JsonStringToMessage(json->second, &info, {.ignore_unknown_fields = true}).ok()) {
    return absl::DataLossError("it is not a Reprise checkpoint");
  }
  if (info.format_version() != kFormatVersion) {
    return absl::FailedPreconditionError(
        absl::StrCat("it has format ", info.format_version(), ", and this release reads format ", kFormatVersion));
  }
  ABSL_RETURN_IF_ERROR(Validate(info.spec()));
  return info;
}

absl::StatusOr<Checkpoint> Unpack(const TensorFile& file, const v1::ModelConfig& model, int sections) {
  Checkpoint checkpoint;
  ABSL_ASSIGN_OR_RETURN(checkpoint.info, ParseInfo(file));
  ABSL_ASSIGN_OR_RETURN(checkpoint.plan, ModelPlan::Create(model, checkpoint.info.spec()));
  const ModelPlan& plan = checkpoint.plan;
  checkpoint.state = {.sections = std::vector<float>(sections * plan.size),
                      .updates = checkpoint.info.version().updates(),
                      .optimizer_steps = checkpoint.info.optimizer_steps()};
  for (int section = 0; section < sections; ++section) {
    for (const ModelPlan::Tensor& tensor : plan.tensors) {
      const std::string name = StoredName(section, tensor);
      const auto stored = file.tensors.find(name);
      if (stored == file.tensors.end()) return absl::FailedPreconditionError(absl::StrCat("it has no tensor ", name));
      if (stored->second.shape != tensor.shape) {
        return absl::FailedPreconditionError(
            absl::StrCat(name, " has shape [", absl::StrJoin(stored->second.shape, ", "), "], but the model needs [",
                         absl::StrJoin(tensor.shape, ", "), "]"));
      }
      std::ranges::copy(stored->second.values, &checkpoint.state.sections[section * plan.size + tensor.offset]);
    }
  }
  const auto online = std::ranges::count_if(
      file.tensors, [](const auto& entry) { return entry.first.starts_with(kSectionNames[kOnlineSection]); });
  if (online != std::ssize(plan.tensors)) return absl::FailedPreconditionError("it has layers that the model lacks");
  ABSL_RETURN_IF_ERROR(CheckMoments(plan, checkpoint.info.moments()));
  return checkpoint;
}

}  // namespace

absl::Status WriteCheckpoint(const std::filesystem::path& path, const ModelPlan& plan, absl::Span<const float> sections,
                             v1::CheckpointInfo info) {
  std::map<std::string, FloatTensorView> tensors;
  for (int section = 0; section * plan.size < std::ssize(sections); ++section) {
    for (const ModelPlan::Tensor& tensor : plan.tensors) {
      tensors[StoredName(section, tensor)] = {tensor.shape,
                                              sections.subspan(section * plan.size + tensor.offset, tensor.size)};
    }
  }
  info.set_format_version(kFormatVersion);
  *info.mutable_spec() = plan.spec;
  std::string json;
  ABSL_RETURN_IF_ERROR(google::protobuf::json::MessageToJsonString(info, &json, {.preserve_proto_field_names = true}));
  return WriteTensorFile(path, tensors, {{kInfoKey, json}});
}

absl::StatusOr<Checkpoint> ReadCheckpoint(const std::filesystem::path& path, const v1::ModelConfig& model,
                                          int sections) {
  ABSL_ASSIGN_OR_RETURN(const TensorFile file, ReadTensorFile(path));
  absl::StatusOr<Checkpoint> checkpoint = Unpack(file, model, sections);
  ABSL_RETURN_IF_ERROR(WithContext(checkpoint.status(), absl::StrCat("cannot use ", path.string())));
  return checkpoint;
}

CheckpointWriter::CheckpointWriter(const ModelPlan& plan) : plan_(plan), thread_([this] { Work(); }) {}

CheckpointWriter::~CheckpointWriter() {
  const absl::MutexLock lock(mutex_);
  closing_ = true;
}

void CheckpointWriter::Save(const std::filesystem::path& path, std::shared_ptr<const Snapshot> snapshot,
                            v1::CheckpointInfo info) {
  const absl::MutexLock lock(mutex_);
  jobs_[path] = {std::move(snapshot), std::move(info)};
}

absl::Status CheckpointWriter::status() const {
  const absl::MutexLock lock(mutex_);
  return status_;
}

absl::Status CheckpointWriter::Flush() {
  const auto idle = [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return jobs_.empty() && !writing_; };
  const absl::MutexLock lock(mutex_, absl::Condition(&idle));
  return status_;
}

void CheckpointWriter::Work() {
  const auto has_work = [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return !jobs_.empty() || closing_; };
  while (true) {
    std::map<std::filesystem::path, Job> jobs;
    {
      const absl::MutexLock lock(mutex_, absl::Condition(&has_work));
      if (jobs_.empty()) return;
      jobs.swap(jobs_);
      writing_ = true;
    }
    absl::Status status;
    for (const auto& [path, job] : jobs) {
      const absl::StatusOr<absl::Span<const float>> sections = job.snapshot->Sections();
      status.Update(sections.ok() ? WriteCheckpoint(path, plan_, *sections, job.info) : sections.status());
    }
    const absl::MutexLock lock(mutex_);
    status_.Update(status);
    writing_ = false;
  }
}

}  // namespace reprise
