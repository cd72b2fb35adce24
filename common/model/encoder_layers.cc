#include "common/model/encoder_layers.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/kernels/portable/inputs.h"

namespace reprise {
namespace {

constexpr int64_t kMaxFeatures = int64_t{1} << 26;
constexpr int64_t kFeatureAlignment = 8;

int64_t DivideUp(int64_t count, int64_t divisor) { return (count + divisor - 1) / divisor; }
int64_t Aligned(int64_t features) { return DivideUp(features, kFeatureAlignment) * kFeatureAlignment; }

absl::Status CheckFeatureCount(int64_t count) {
  if (count <= kMaxFeatures) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("an observation has more than ", kMaxFeatures, " features"));
}

// A category takes as many features as it has values.
int64_t FeatureCount(const Reading& reading) {
  const auto& categories = reading.source.spec.categories();
  if (categories.empty()) return reading.elements();
  return std::reduce(categories.begin(), categories.end(), int64_t{0}) * reading.source.repeats;
}

void AddStatistics(const std::string& name, int64_t size, FeatureRow& row, Layout& layout) {
  row.size = size;
  row.means = layout.AddTensor(name + ".mean", {size});
  row.mean_remainders = layout.AddTensor(name + ".mean_remainder", {size});
  row.scales = layout.AddTensor(name + ".scale", {size}, /*center=*/1);
}

void AppendCell(const Reading& reading, int cell, FeatureRow& row) {
  const auto& categories = reading.source.spec.categories();
  for (int value = 0; value < reading.axes.depth(); ++value) {
    const int element = reading.axes.Element(cell, value);
    if (categories.empty()) {
      row.elements.push_back(element);
      continue;
    }
    for (int category = 0; category < categories[element]; ++category) {
      row.elements.push_back(element);
      row.categories.push_back(category);
    }
  }
}

void PadTo(int64_t size, const Reading& reading, FeatureRow& row) {
  row.elements.resize(size, FeatureRow::kPadding);
  if (!reading.source.spec.categories().empty()) row.categories.resize(size);
}

absl::Status AddMlp(const std::string& statistics, const std::string& name, int layers, EncoderPart& part,
                    Layout& layout) {
  FeatureRow& row = part.features;
  for (Reading& reading : part.readings) {
    reading.first_feature = static_cast<int>(row.used);
    row.used += FeatureCount(reading);
    ABSL_RETURN_IF_ERROR(CheckFeatureCount(row.used));
  }
  AddStatistics(statistics, Aligned(row.used), row, layout);
  part.dense.push_back(layout.AddLayer(name, {.outputs = part.width, .inputs = row.size}));
  for (int i = 1; i < layers; ++i) {
    part.dense.push_back(
        layout.AddLayer(absl::StrCat(name, ".dense", i), {.outputs = part.width, .inputs = part.width}));
  }
  return absl::OkStatus();
}

// He et al. (2015): the signal keeps its size. With less, a few pixels that move are lost among the biases.
constexpr float kReluGain = 2.4494897F;

void AddConvolutions(const std::string& name, const std::vector<LayerPlan>& layers, float dense_gain, EncoderPart& part,
                     Layout& layout) {
  int64_t height = part.picture.height;
  int64_t width = part.picture.width;
  int64_t channels = part.picture.channels;
  for (LayerPlan layer : layers) {
    layer.inputs = std::exchange(channels, layer.outputs);
    height = (height - layer.size) / layer.stride + 1;
    width = (width - layer.size) / layer.stride + 1;
    part.convolutions.push_back(
        layout.AddLayer(absl::StrCat(name, ".convolution", part.convolutions.size()), layer, kReluGain));
  }
  part.dense = {
      layout.AddLayer(name + ".dense", {.outputs = part.width, .inputs = height * width * channels}, dense_gain)};
}

// The network of Mnih et al. (2015), with its first convolution over the patches that StackFrames makes.
void AddPixels(const std::string& name, int stacked_frames, EncoderPart& part, Layout& layout) {
  constexpr int kPatch = kernels::StackFrames::kPatch;
  const Axes& axes = part.readings[0].axes;
  part.picture = {.height = axes.height / kPatch,
                  .width = axes.width / kPatch,
                  .channels = kPatch * kPatch * axes.depth() * stacked_frames};
  AddConvolutions(name,
                  {{.outputs = 32, .size = 2}, {.outputs = 64, .size = 4, .stride = 2}, {.outputs = 64, .size = 3}},
                  /*dense_gain=*/kReluGain, part, layout);
}

// Convolutions of 3 x 3: two if there is room, and as many more as it takes to leave few cells. Sets `picture` to the
// size, at least its own, of which their strides leave nothing out.
std::vector<LayerPlan> GridConvolutions(Axes& picture) {
  constexpr int64_t kSize = 3;
  constexpr int64_t kFewCells = 48;
  constexpr int64_t kFewCellsAtFirst = 256;
  constexpr int64_t kMostChannels = 64;
  int64_t height = std::max<int64_t>(picture.height, kSize);
  int64_t width = std::max<int64_t>(picture.width, kSize);
  int64_t outputs = picture.channels > 16 ? 32 : 16;
  std::vector<LayerPlan> layers;
  while (std::min(height, width) >= kSize && (layers.size() < 2 || height * width > kFewCells)) {
    const int64_t stride = height * width > (layers.empty() ? kFewCellsAtFirst : kFewCells) ? 2 : 1;
    layers.push_back({.outputs = outputs, .size = kSize, .stride = stride});
    outputs = std::min(2 * outputs, kMostChannels);
    height = DivideUp(height - kSize, stride) + 1;
    width = DivideUp(width - kSize, stride) + 1;
  }
  for (const LayerPlan& layer : std::views::reverse(layers)) {
    height = (height - 1) * layer.stride + kSize;
    width = (width - 1) * layer.stride + kSize;
  }
  picture.height = static_cast<int>(height);
  picture.width = static_cast<int>(width);
  return layers;
}

absl::Status AddGrid(const std::string& name, EncoderPart& part, Layout& layout) {
  const Reading& reading = part.readings[0];
  const Axes& axes = reading.axes;
  const int64_t channels = FeatureCount(reading) / axes.cells();
  part.picture = {.height = axes.height, .width = axes.width, .channels = static_cast<int>(channels)};
  const std::vector<LayerPlan> layers = GridConvolutions(part.picture);
  const int64_t line = part.picture.width * channels;
  FeatureRow& row = part.features;
  row.used = part.picture.height * line;
  ABSL_RETURN_IF_ERROR(CheckFeatureCount(row.used));
  for (int y = 0; y < axes.height; ++y) {
    for (int x = 0; x < axes.width; ++x) AppendCell(reading, y * axes.width + x, row);
    PadTo((y + 1) * line, reading, row);
  }
  PadTo(row.used, reading, row);
  AddStatistics(name, row.used, row, layout);
  // The result is then as strong as that of an MLP beside it.
  AddConvolutions(name, layers, /*dense_gain=*/1, part, layout);
  return absl::OkStatus();
}

void AddEmbedding(const std::string& name, EncoderPart& part, Layout& layout) {
  const Reading& reading = part.readings[0];
  part.table = layout.AddTensor(name + ".table", {FeatureCount(reading), part.width}, /*center=*/0,
                                /*spread=*/1 / std::sqrt(static_cast<float>(reading.elements())));
}

void AddLookback(const std::string& name, EncoderPart& part, Layout& layout) {
  FeatureRow& row = part.features;
  AppendCell(part.readings[0], /*cell=*/0, row);
  row.used = std::ssize(row.elements);
  AddStatistics(name, Aligned(row.used), row, layout);
  PadTo(row.size, part.readings[0], row);
  part.lookback = layout.AddCore(name, part.lookback.cell, row.size, part.width);
}

}  // namespace

absl::Status AddLayers(const v1::ModelConfig& config, const EncoderOptions& options, EncoderPart& part,
                       Layout& layout) {
  const auto name = [&](std::string_view kind) {
    return absl::StrCat(options.prefix, kind, ".", part.readings[0].source.spec.tensor().name());
  };
  switch (part.kind) {
    case EncoderKind::kSharedMlp: {
      const std::string prefix = absl::StrCat(options.prefix, part.route == v1::ROUTE_CORE ? "" : "around.");
      return AddMlp(prefix + "features", prefix + "flat", config.encoder_layers(), part, layout);
    }
    case EncoderKind::kMlp:
      return AddMlp(name("mlp"), name("mlp"), config.encoder_layers(), part, layout);
    case EncoderKind::kGrid:
      return AddGrid(name("grid"), part, layout);
    case EncoderKind::kPixels:
      AddPixels(name("image"), options.stacked_frames, part, layout);
      break;
    case EncoderKind::kEmbedding:
      AddEmbedding(name("embedding"), part, layout);
      break;
    case EncoderKind::kLookback:
      AddLookback(name("lookback"), part, layout);
      break;
  }
  return absl::OkStatus();
}

}  // namespace reprise
