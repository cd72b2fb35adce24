#include "common/model/encoder_plan.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/status.h"
#include "common/model/encoder_layers.h"
#include "common/spec/spec.h"

namespace reprise {
namespace {

constexpr float kFeatureClip = 10;
// Beside pixels, the shared features are seldom more than the previous action.
constexpr int64_t kNarrowSharedWidth = 64;

Reading Read(const v1::ModelConfig& config, const Source& source, const EncoderChoice& choice) {
  const bool holds_quantities = source.spec.tensor().data_type() != v1::DATA_TYPE_BOOL &&
                                source.spec.categories().empty() && choice.kind != EncoderKind::kPixels;
  return {.source = source,
          .axes = choice.axes,
          .normalized = config.normalize_observations() && source.key != Source::kNotAKey && holds_quantities};
}

int64_t SharedWidth(const EncoderPlan& plan, const EncoderPart& shared, int64_t width) {
  const bool has_key = std::ranges::any_of(
      shared.readings, [](const Reading& reading) { return reading.source.key != Source::kNotAKey; });
  const bool beside_pixels = std::ranges::any_of(plan.parts, [&](const EncoderPart& part) {
    return part.kind == EncoderKind::kPixels && part.route == shared.route;
  });
  return has_key && !beside_pixels ? width : std::min(width, kNarrowSharedWidth);
}

std::string DescribeInputs(const EncoderPlan& plan, const EncoderPart& part) {
  return absl::StrJoin(part.readings, ", ", [&](std::string* out, const Reading& reading) {
    const int times = part.kind == EncoderKind::kPixels ? plan.stacked_frames : reading.source.repeats;
    absl::StrAppend(out, Describe(reading.source.spec), times > 1 ? absl::StrCat(" x ", times) : "");
  });
}

std::string DescribePicture(const Axes& axes) {
  const std::string sides = absl::StrCat(axes.height, " x ", axes.width, " with ");
  if (axes.depth() == 1) return sides + "1 channel";
  if (axes.channels == 1) return absl::StrCat(sides, axes.planes, " channels first");
  return absl::StrCat(sides, axes.channels, " channels last",
                      axes.planes > 1 ? absl::StrCat(", ", axes.planes, " stacked") : "");
}

std::string DescribeLayers(const EncoderPart& part) {
  const auto outputs = [](const std::vector<LayerPlan>& layers) {
    return absl::StrJoin(layers, ", ",
                         [](std::string* out, const LayerPlan& layer) { absl::StrAppend(out, layer.outputs); });
  };
  if (part.kind == EncoderKind::kEmbedding) return absl::StrCat("embedding ", part.width);
  if (part.kind == EncoderKind::kLookback) {
    return absl::StrCat("lookback ", part.lookback.cell == kernels::Cell::kLstm ? "lstm " : "gru ", part.width);
  }
  if (part.convolutions.empty()) return absl::StrCat("mlp ", outputs(part.dense));
  return absl::StrCat(DescribePicture(part.readings[0].axes), " -> cnn ", outputs(part.convolutions), " -> ",
                      part.width);
}

}  // namespace

int64_t Reading::elements() const { return ElementCount(source.spec.tensor()) * source.repeats; }

int64_t EncoderPlan::Width(v1::Route route) const {
  int64_t width = 0;
  for (const EncoderPart& part : parts) width += part.route == route ? part.width : 0;
  return width;
}

std::vector<int> EncoderPlan::PixelKeys() const {
  std::vector<int> keys;
  for (const EncoderPart& part : parts) {
    if (part.kind == EncoderKind::kPixels) keys.push_back(part.readings[0].source.key);
  }
  return keys;
}

absl::StatusOr<EncoderPlan> PlanEncoders(const v1::ModelConfig& config, const EncoderOptions& options,
                                         absl::Span<const Source> sources, Layout& layout) {
  EncoderPlan plan{.stacked_frames = options.stacked_frames,
                   .has_core = config.core() != v1::CORE_NONE,
                   .clip = config.normalize_observations() ? kFeatureClip : std::numeric_limits<float>::infinity()};
  EncoderPart through{.route = v1::ROUTE_CORE};
  EncoderPart around{.route = v1::ROUTE_AROUND};
  for (const Source& source : sources) {
    EncoderChoice choice{.axes = {.channels = static_cast<int>(ElementCount(source.spec.tensor()))}};
    if (source.key != Source::kNotAKey && source.repeats == 1) {
      ABSL_ASSIGN_OR_RETURN(choice, ChooseEncoder(config, source.spec));
    }
    if (choice.kind == EncoderKind::kSharedMlp) {
      (choice.config.route() == v1::ROUTE_CORE ? through : around).readings.push_back(Read(config, source, choice));
      continue;
    }
    EncoderPart part{.kind = choice.kind,
                     .route = choice.config.route(),
                     .width = choice.config.width() > 0 ? choice.config.width() : options.width,
                     .readings = {Read(config, source, choice)}};
    part.lookback.cell = choice.config.cell() == v1::CORE_GRU ? kernels::Cell::kGru : kernels::Cell::kLstm;
    plan.parts.push_back(std::move(part));
  }
  for (EncoderPart* shared : {&through, &around}) {
    shared->width = SharedWidth(plan, *shared, options.width);
    if (!shared->readings.empty()) plan.parts.push_back(std::move(*shared));
  }
  for (EncoderPart& part : plan.parts) ABSL_RETURN_IF_ERROR(AddLayers(config, options, part, layout));
  return plan;
}

absl::Status CheckEncoderKeys(const v1::ModelConfig& config, const v1::EnvironmentSpec& spec) {
  std::vector<std::string> keys;
  for (const v1::ObservationSpec& observation : spec.observations()) keys.push_back(observation.tensor().name());
  for (const auto& [entry, unused] : config.encoders()) {
    if (std::ranges::none_of(keys, [&](const std::string& key) { return Covers(entry, key); })) {
      return absl::InvalidArgumentError(absl::StrCat("model.encoders names `", entry,
                                                     "`, but the environment's keys are ", absl::StrJoin(keys, ", ")));
    }
  }
  return absl::OkStatus();
}

std::vector<std::string> Describe(const EncoderPlan& plan) {
  std::vector<std::string> lines;
  lines.reserve(plan.parts.size());
  for (const EncoderPart& part : plan.parts) {
    const std::string_view end = !plan.has_core                 ? ""
                                 : part.route == v1::ROUTE_CORE ? " -> core"
                                                                : " -> around the core";
    lines.push_back(absl::StrCat(DescribeInputs(plan, part), " -> ", DescribeLayers(part), end));
  }
  return lines;
}

}  // namespace reprise
