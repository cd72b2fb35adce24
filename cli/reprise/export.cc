#include "cli/reprise/export.h"

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <map>
#include <nlohmann/json.hpp>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/base/status.h"
#include "common/checkpoint/checkpoint.h"
#include "common/spec/agents.h"
#include "common/spec/algorithm.h"
#include "common/tensor_file/tensor_file.h"

namespace reprise::cli {
namespace {

constexpr int kFormatVersion = 1;

// It writes an infinite bound or clip as null.
using Json = nlohmann::ordered_json;

std::string_view KindName(EncoderKind kind) {
  if (kind == EncoderKind::kPixels) return "pixels";
  if (kind == EncoderKind::kGrid) return "grid";
  if (kind == EncoderKind::kEmbedding) return "embedding";
  return kind == EncoderKind::kLookback ? "lookback" : "mlp";
}

Json Observation(const v1::ObservationSpec& spec) {
  const std::string type = v1::DataType_Name(spec.tensor().data_type());
  return {{"name", spec.tensor().name()},
          {"dtype", absl::AsciiStrToLower(absl::StripPrefix(type, "DATA_TYPE_"))},
          {"shape", spec.tensor().shape()},
          {"categories", spec.categories()}};
}

Json Input(const Source& source) {
  if (source.key != Source::kNotAKey) return {{"source", "observation"}, {"key", source.spec.tensor().name()}};
  return {{"source", source.column == kPreviousActionColumn ? "previous_action" : "agent"}};
}

Json Actions(const v1::ActionSpec& spec) {
  if (IsBox(spec)) return {{"selection", "mean"}, {"lows", spec.lows()}, {"highs", spec.highs()}};
  return {{"selection", "argmax"}, {"choices", spec.choices()}};
}

// Describes networks, and collects the tensors that the descriptions name.
class NetworkWriter {
 public:
  explicit NetworkWriter(const Checkpoint& checkpoint) : checkpoint_(checkpoint) {}

  Json Network(const NetworkPlan& network) {
    Json encoders = Json::array();
    for (const EncoderPart& part : network.encoders.parts) encoders.push_back(Encoder(network.encoders, part));
    return {{"name", network.name},
            {"encoders", encoders},
            {"core", network.core ? Recurrent(*network.core) : Json()},
            {"head", Layers(network.action)}};
  }

  const std::map<std::string, FloatTensorView>& tensors() const { return tensors_; }

 private:
  std::string Tensor(int64_t offset) {
    const TensorPlan& tensor = *std::ranges::find(checkpoint_.plan.layout.tensors(), offset, &TensorPlan::offset);
    tensors_[tensor.name] = {tensor.shape, absl::MakeConstSpan(&checkpoint_.state.sections[offset], tensor.size)};
    return tensor.name;
  }

  Json Layer(const LayerPlan& layer) {
    Json json = {{"weight", Tensor(layer.weight)}, {"bias", Tensor(layer.bias)}};
    if (layer.size > 1) json["stride"] = layer.stride;
    return json;
  }

  Json Layers(const std::vector<LayerPlan>& layers) {
    Json json = Json::array();
    for (const LayerPlan& layer : layers) json.push_back(Layer(layer));
    return json;
  }

  Json Recurrent(const CorePlan& core) {
    return {{"cell", core.cell == kernels::Cell::kLstm ? "lstm" : "gru"},
            {"input", Layer(core.input)},
            {"recurrent", Layer(core.recurrent)}};
  }

  Json Encoder(const EncoderPlan& plan, const EncoderPart& part) {
    Json json = {{"kind", KindName(part.kind)}, {"route", part.route == v1::ROUTE_CORE ? "core" : "around"}};
    for (const Reading& reading : part.readings) json["inputs"].push_back(Input(reading.source));
    if (const Axes& axes = part.readings[0].axes; !part.convolutions.empty()) {
      json["axes"] = {axes.planes, axes.height, axes.width, axes.channels};
      json["convolutions"] = Layers(part.convolutions);
    }
    if (part.features.size > 0) {
      json["normalization"] = {{"mean", Tensor(part.features.means)},
                               {"mean_remainder", Tensor(part.features.mean_remainders)},
                               {"scale", Tensor(part.features.scales)},
                               {"clip", plan.clip}};
    }
    if (part.kind == EncoderKind::kPixels) json["stacked_frames"] = plan.stacked_frames;
    if (part.kind == EncoderKind::kGrid) json["padded"] = {part.picture.height, part.picture.width};
    if (part.kind == EncoderKind::kEmbedding) json["table"] = Tensor(part.table);
    if (part.kind == EncoderKind::kLookback) json["recurrent"] = Recurrent(part.lookback);
    if (!part.dense.empty()) json["dense"] = Layers(part.dense);
    return json;
  }

  const Checkpoint& checkpoint_;
  std::map<std::string, FloatTensorView> tensors_;
};

Json Description(const v1::EnvConfig& env, const Checkpoint& checkpoint, NetworkWriter& writer) {
  const ModelPlan& plan = checkpoint.plan;
  Json json = {{"format_version", kFormatVersion},
               {"environment", env.name()},
               {"algorithm", AlgorithmName(plan.algorithm)},
               {"updates", checkpoint.info.version().updates()},
               {"preprocessing", {{"grey", env.grey()}, {"resize", env.resize()}, {"frame_skip", env.frame_skip()}}}};
  for (const v1::ObservationSpec& key : plan.spec.observations()) json["observations"].push_back(Observation(key));
  for (int agent = 0; agent < plan.spec.agent_count(); ++agent) {
    const int network = plan.network_of[agent];
    json["agents"].push_back({{"name", AgentName(plan.spec, agent)},
                              {"network", network == ModelPlan::kNoNetwork ? Json() : Json(network)},
                              {"actions", Actions(ActionsOf(plan.spec, agent))}});
  }
  for (const NetworkPlan& network : plan.networks) json["networks"].push_back(writer.Network(network));
  return json;
}

// The file is renamed into place, which would also replace a device or a pipe.
absl::Status CheckOutput(const std::filesystem::path& output, const RunDirectory& directory) {
  std::error_code unreadable;
  if (!std::filesystem::exists(output, unreadable)) return absl::OkStatus();
  if (!std::filesystem::is_regular_file(output, unreadable)) {
    return absl::InvalidArgumentError(absl::StrCat("--output must name a file, and ", output.string(), " is none"));
  }
  for (const auto& needed : {directory.config(), directory.best_checkpoint(), directory.latest_checkpoint()}) {
    if (!std::filesystem::equivalent(output, needed, unreadable)) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("--output would replace ", needed.string(), ", which the run needs"));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Export(const ExportArguments& arguments) {
  const RunDirectory directory(arguments.run_directory);
  ABSL_ASSIGN_OR_RETURN(const v1::RunConfig config, ReadStoredConfig(directory));
  ABSL_ASSIGN_OR_RETURN(const Checkpoint checkpoint, ReadWeights(directory, config, arguments.latest));
  const std::filesystem::path output = arguments.output.value_or(directory.path() / "policy.safetensors");
  ABSL_RETURN_IF_ERROR(CheckOutput(output, directory));

  NetworkWriter writer(checkpoint);
  const std::string description =
      Description(config.env(), checkpoint, writer).dump(-1, ' ', false, Json::error_handler_t::replace);
  ABSL_RETURN_IF_ERROR(WriteTensorFile(output, writer.tensors(), {{"policy", description}}));
  std::cout << "Wrote the " << (checkpoint.info.has_evaluation() ? "best" : "latest") << " checkpoint ("
            << checkpoint.info.version().updates() << " updates) to " << output.string() << "\n";
  return absl::OkStatus();
}

}  // namespace reprise::cli
