#include "common/checkpoint/checkpoint.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/status.h"
#include "common/config/config.h"
#include "common/model/moments.h"
#include "common/model/sharing.h"
#include "common/spec/agents.h"
#include "common/spec/algorithm.h"
#include "common/spec/spec.h"
#include "common/tensor_file/tensor_file.h"
#include "google/protobuf/json/json.h"

namespace reprise {
namespace {

constexpr int kFormatVersion = 2;
constexpr char kInfoKey[] = "checkpoint";
constexpr std::array<std::string_view, kSectionCount> kSectionNames = {"online", "target", "adam_first", "adam_second"};

std::string StoredName(int section, const TensorPlan& tensor) {
  return absl::StrCat(kSectionNames[section], "/", tensor.name);
}

absl::StatusOr<v1::CheckpointInfo> ParseInfo(const TensorFile& file) {
  v1::CheckpointInfo info;
  const auto json = file.metadata.find(kInfoKey);
  if (json == file.metadata.end() ||
      !google::protobuf::json::JsonStringToMessage(json->second, &info, {.ignore_unknown_fields = true}).ok()) {
    return absl::DataLossError("it is not a Reprise checkpoint");
  }
  if (info.format_version() < 1 || info.format_version() > kFormatVersion) {
    return absl::FailedPreconditionError(absl::StrCat("it has format ", info.format_version(),
                                                      ", and this release reads formats 1 to ", kFormatVersion));
  }
  ABSL_RETURN_IF_ERROR(Validate(info.spec()));
  return info;
}

// Format 1 had one count of observations for all keys.
void MigrateMoments(const TensorFile& file, const ModelPlan& plan, v1::Moments& moments) {
  const nlohmann::json info = nlohmann::json::parse(file.metadata.at(kInfoKey), nullptr, /*allow_exceptions=*/false);
  const nlohmann::json::json_pointer path("/moments/count");
  int64_t count = 0;
  if (!info.contains(path) || !info[path].is_string() || !absl::SimpleAtoi(info[path].get<std::string>(), &count))
    return;
  moments.mutable_counts()->resize(NormalizedKeyCount(plan), count);
}

// Planning lists the features of each grid and window. All have statistics in the file, which so bounds that memory.
absl::Status CheckSpecFits(const TensorFile& file, const v1::RunConfig& config, const v1::EnvironmentSpec& spec) {
  int64_t room = 0;
  for (const auto& [name, tensor] : file.tensors) room += std::ssize(tensor.values);
  const auto take = [&](const v1::ModelConfig& model, const v1::ObservationSpec& key) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const EncoderChoice choice, ChooseEncoder(model, key));
    const int64_t features =
        key.categories().empty() ? ElementCount(key.tensor()) : absl::c_accumulate(key.categories(), int64_t{0});
    if (choice.kind == EncoderKind::kGrid) room -= features;
    if (choice.kind == EncoderKind::kLookback) room -= features / choice.axes.height;
    if (room >= 0) return absl::OkStatus();
    return absl::FailedPreconditionError(absl::StrCat("it has too few weights for ", Describe(key)));
  };
  ABSL_ASSIGN_OR_RETURN(const std::vector<WeightGroup> groups, ShareWeights(config.agents(), spec));
  for (const WeightGroup& group : groups) {
    for (const int key : KeysOf(spec, group.agents[0]))
      ABSL_RETURN_IF_ERROR(take(config.model(), spec.observations(key)));
  }
  if (!IsCentralized(config.algorithm())) return absl::OkStatus();
  v1::ModelConfig central = config.model();
  central.clear_encoders();
  return spec.has_state() ? take(central, spec.state()) : absl::OkStatus();
}

absl::Status CheckShapes(const TensorFile& file, const ModelPlan& plan, int sections) {
  for (int section = 0; section < sections; ++section) {
    for (const TensorPlan& tensor : plan.layout.tensors()) {
      const std::string name = StoredName(section, tensor);
      const auto stored = file.tensors.find(name);
      if (stored == file.tensors.end()) return absl::FailedPreconditionError(absl::StrCat("it has no tensor ", name));
      if (stored->second.shape == tensor.shape) continue;
      return absl::FailedPreconditionError(absl::StrCat(name, " has shape [", absl::StrJoin(stored->second.shape, ", "),
                                                        "], but the model needs [", absl::StrJoin(tensor.shape, ", "),
                                                        "]"));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Checkpoint> Unpack(const TensorFile& file, const v1::RunConfig& config, int sections) {
  Checkpoint checkpoint;
  ABSL_ASSIGN_OR_RETURN(checkpoint.info, ParseInfo(file));
  ABSL_RETURN_IF_ERROR(CheckSpecFits(file, config, checkpoint.info.spec()));
  ABSL_ASSIGN_OR_RETURN(checkpoint.plan, ModelPlan::Create(config, checkpoint.info.spec()));
  const ModelPlan& plan = checkpoint.plan;
  ABSL_RETURN_IF_ERROR(CheckShapes(file, plan, sections));
  checkpoint.state = {.sections = std::vector<float>(sections * plan.size()),
                      .updates = checkpoint.info.version().updates(),
                      .optimizer_steps = checkpoint.info.optimizer_steps()};
  for (int section = 0; section < sections; ++section) {
    for (const TensorPlan& tensor : plan.layout.tensors()) {
      std::ranges::copy(file.tensors.at(StoredName(section, tensor)).values,
                        &checkpoint.state.sections[section * plan.size() + tensor.offset]);
    }
  }
  const auto online = std::ranges::count_if(
      file.tensors, [](const auto& entry) { return entry.first.starts_with(kSectionNames[kOnlineSection]); });
  if (online != std::ssize(plan.layout.tensors()))
    return absl::FailedPreconditionError("it has layers that the model lacks");
  if (checkpoint.info.format_version() == 1) MigrateMoments(file, plan, *checkpoint.info.mutable_moments());
  ABSL_RETURN_IF_ERROR(CheckMoments(plan, checkpoint.info.moments()));
  return checkpoint;
}

}  // namespace

absl::Status WriteCheckpoint(const std::filesystem::path& path, const ModelPlan& plan, absl::Span<const float> sections,
                             v1::CheckpointInfo info) {
  std::map<std::string, FloatTensorView> tensors;
  for (int section = 0; section * plan.size() < std::ssize(sections); ++section) {
    for (const TensorPlan& tensor : plan.layout.tensors()) {
      tensors[StoredName(section, tensor)] = {tensor.shape,
                                              sections.subspan(section * plan.size() + tensor.offset, tensor.size)};
    }
  }
  info.set_format_version(kFormatVersion);
  *info.mutable_spec() = plan.spec;
  std::string json;
  ABSL_RETURN_IF_ERROR(google::protobuf::json::MessageToJsonString(info, &json, {.preserve_proto_field_names = true}));
  return WriteTensorFile(path, tensors, {{kInfoKey, json}});
}

absl::StatusOr<Checkpoint> ReadCheckpoint(const std::filesystem::path& path, const v1::RunConfig& config,
                                          int sections) {
  ABSL_ASSIGN_OR_RETURN(const TensorFile file, ReadTensorFile(path));
  absl::StatusOr<Checkpoint> checkpoint = Unpack(file, config, sections);
  ABSL_RETURN_IF_ERROR(WithContext(checkpoint.status(), absl::StrCat("cannot use ", path.string())));
  return checkpoint;
}

absl::StatusOr<v1::RunConfig> ReadStoredConfig(const RunDirectory& directory) {
  std::error_code unreadable;
  if (!std::filesystem::exists(directory.config(), unreadable)) {
    return absl::NotFoundError(
        absl::StrCat(directory.path().string(), " is not a run directory: it has no config.yaml"));
  }
  return LoadConfig({}, directory.config(), {});
}

absl::StatusOr<Checkpoint> ReadWeights(const RunDirectory& directory, const v1::RunConfig& config, bool latest) {
  std::error_code unreadable;
  const bool best = !latest && std::filesystem::exists(directory.best_checkpoint(), unreadable);
  return ReadCheckpoint(best ? directory.best_checkpoint() : directory.latest_checkpoint(), config, /*sections=*/1);
}

}  // namespace reprise
