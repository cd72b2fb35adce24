#include "common/model/encoder_choice.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "common/spec/spec.h"

namespace reprise {
namespace {

// What the convolutions for pixels need.
constexpr int kLeastPixelSide = 36;
// Deeper arrays of bytes are feature planes.
constexpr int kMostPixelDepth = 64;
// On a smaller board, two convolutions already span all of it.
constexpr int kLeastGridSide = 5;
// One-hots are wasteful when there are more than this in all, and this many for each element.
constexpr int64_t kManyCategories = 256;
constexpr int64_t kManyCategoriesEach = 32;

// The innermost entry that covers the key.
v1::EncoderConfig EntryFor(const v1::ModelConfig& config, std::string_view key) {
  const std::string* best = nullptr;
  for (const auto& [entry, unused] : config.encoders()) {
    if (Covers(entry, key) && (best == nullptr || entry.size() > best->size())) best = &entry;
  }
  return best == nullptr ? v1::EncoderConfig() : config.encoders().at(*best);
}

// Two equal neighbours are a square's sides. Otherwise the shorter end holds the channels.
bool LooksChannelsFirst(const v1::ObservationSpec& spec) {
  const auto& shape = spec.tensor().shape();
  if (shape[0] == shape[1]) return false;
  return shape[1] == shape[2] || shape[0] < shape[2];
}

std::optional<Axes> PictureAxes(const v1::ObservationSpec& spec, v1::Channels channels) {
  const auto size = [&](int axis) { return static_cast<int>(spec.tensor().shape(axis)); };
  switch (spec.tensor().shape_size()) {
    case 2:
      return Axes{.height = size(0), .width = size(1)};
    case 3:
      if (channels == v1::CHANNELS_FIRST || (channels == v1::CHANNELS_AUTO && LooksChannelsFirst(spec))) {
        return Axes{.planes = size(0), .height = size(1), .width = size(2)};
      }
      return Axes{.height = size(0), .width = size(1), .channels = size(2)};
    case 4:  // Pictures that a wrapper has stacked.
      if (channels == v1::CHANNELS_FIRST || (channels == v1::CHANNELS_AUTO && size(1) < size(3))) {
        return Axes{.planes = size(0) * size(1), .height = size(2), .width = size(3)};
      }
      return Axes{.planes = size(0), .height = size(1), .width = size(2), .channels = size(3)};
    default:
      return std::nullopt;
  }
}

bool ArePixels(const v1::ObservationSpec& spec, const Axes& axes) {
  return spec.tensor().data_type() == v1::DATA_TYPE_UINT8 && std::min(axes.height, axes.width) >= kLeastPixelSide &&
         axes.depth() <= kMostPixelDepth;
}

v1::EncoderKind DefaultKind(const v1::ModelConfig& config, const v1::ObservationSpec& spec,
                            const std::optional<Axes>& picture) {
  if (config.auto_encoders() == v1::AUTO_ENCODERS_PIXELS) {
    return IsImage(spec) ? v1::ENCODER_KIND_CNN : v1::ENCODER_KIND_MLP;
  }
  if (const auto& categories = spec.categories(); !categories.empty()) {
    const int64_t total = std::reduce(categories.begin(), categories.end(), int64_t{0});
    const bool many = total > kManyCategories && total >= kManyCategoriesEach * categories.size();
    return many ? v1::ENCODER_KIND_EMBEDDING : v1::ENCODER_KIND_MLP;
  }
  // A small matrix is as likely to be a table as a grid.
  const int least_side = spec.tensor().shape_size() == 2 ? kLeastPixelSide : kLeastGridSide;
  return picture && std::min(picture->height, picture->width) >= least_side ? v1::ENCODER_KIND_CNN
                                                                            : v1::ENCODER_KIND_MLP;
}

bool CellsAreAlike(const v1::ObservationSpec& spec, const Axes& axes) {
  if (spec.categories().empty()) return true;
  for (int cell = 1; cell < axes.cells(); ++cell) {
    for (int value = 0; value < axes.depth(); ++value) {
      if (spec.categories(axes.Element(cell, value)) != spec.categories(axes.Element(0, value))) return false;
    }
  }
  return true;
}

absl::Status Misfit(const v1::ObservationSpec& spec, std::string_view kind, std::string_view need) {
  return absl::InvalidArgumentError(absl::StrCat("model.encoders: `", kind, "` needs ", need, ", but the key is ",
                                                 Describe(spec), ". `mlp` reads any key"));
}

}  // namespace

bool Covers(std::string_view entry, std::string_view key) {
  return key.starts_with(entry) && (key.size() == entry.size() || key[entry.size()] == '/');
}

absl::StatusOr<EncoderChoice> ChooseEncoder(const v1::ModelConfig& config, const v1::ObservationSpec& spec) {
  const auto elements = static_cast<int>(ElementCount(spec.tensor()));
  EncoderChoice choice{.axes = {.channels = elements}, .config = EntryFor(config, spec.tensor().name())};
  const std::optional<Axes> picture = PictureAxes(spec, choice.config.channels());
  const bool is_asked_for = choice.config.kind() != v1::ENCODER_KIND_AUTO;
  switch (is_asked_for ? choice.config.kind() : DefaultKind(config, spec, picture)) {
    case v1::ENCODER_KIND_CNN:
      if (!picture) return Misfit(spec, "cnn", "a height and a width, in 2 to 4 axes");
      if (!CellsAreAlike(spec, *picture)) return Misfit(spec, "cnn", "the same categories in every cell");
      choice.kind = ArePixels(spec, *picture) ? EncoderKind::kPixels : EncoderKind::kGrid;
      choice.axes = *picture;
      break;
    case v1::ENCODER_KIND_EMBEDDING:
      if (spec.categories().empty()) {
        return Misfit(spec, "embedding", "categories with a known count (Discrete or MultiDiscrete, not a Box)");
      }
      choice.kind = EncoderKind::kEmbedding;
      break;
    case v1::ENCODER_KIND_LOOKBACK:
      if (spec.tensor().shape().empty()) return Misfit(spec, "lookback", "a first axis of steps");
      if (choice.config.cell() == v1::CORE_NONE) {
        return absl::InvalidArgumentError(
            absl::StrCat("model.encoders: the `cell` of ", spec.tensor().name(), " must be lstm or gru"));
      }
      choice.kind = EncoderKind::kLookback;
      choice.axes.height = static_cast<int>(spec.tensor().shape(0));
      choice.axes.channels = elements / choice.axes.height;
      if (!CellsAreAlike(spec, choice.axes)) return Misfit(spec, "lookback", "the same categories at every step");
      break;
    default:
      choice.kind = is_asked_for || choice.config.width() > 0 ? EncoderKind::kMlp : EncoderKind::kSharedMlp;
  }
  return choice;
}

}  // namespace reprise
