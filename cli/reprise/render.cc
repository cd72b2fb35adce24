#include "cli/reprise/render.h"

#include <gif_lib.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/base/status.h"

namespace reprise {
namespace {

constexpr int kLeastSide = 240;
constexpr int kMostSide = 1024;
constexpr double kUsualFramesPerSecond = 20;
constexpr int kPaletteSize = 256;

// Terminal colours are kept. Other control characters could make the terminal do things.
std::string Printable(std::string_view text) {
  std::string printable;
  for (size_t i = 0; i < text.size(); ++i) {
    const size_t end = text.substr(i).starts_with("\033[") ? text.find_first_not_of("0123456789;", i + 2) : text.npos;
    const bool colour = end != text.npos && text[end] == 'm';
    if (colour || text[i] == '\n' || text[i] == '\t' || !absl::ascii_iscntrl(text[i])) printable += text[i];
  }
  if (!printable.ends_with('\n')) printable += '\n';
  return printable;
}

struct Frame {
  std::array<GifColorType, kPaletteSize> palette{};
  std::vector<GifPixelType> pixels;
};

// Rounds each channel to one of `levels` values. False if more colours remain than a palette holds.
bool Paint(const v1::Rendering& picture, int height, int width, int levels, Frame& frame) {
  const auto round = [steps = levels - 1](int value) {
    return static_cast<GifByteType>((value * steps + 127) / 255 * 255 / steps);
  };
  const auto* source = reinterpret_cast<const uint8_t*>(picture.pixels().data());
  absl::flat_hash_map<int, GifPixelType> entries;
  frame.pixels.clear();
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t x = 0; x < width; ++x) {
      const uint8_t* rgb = &source[3 * (y * picture.height() / height * picture.width() + x * picture.width() / width)];
      const GifColorType colour = {round(rgb[0]), round(rgb[1]), round(rgb[2])};
      const auto entry = entries.try_emplace(colour.Red << 16 | colour.Green << 8 | colour.Blue, entries.size()).first;
      if (entries.size() > kPaletteSize) return false;
      frame.palette[entry->second] = colour;
      frame.pixels.push_back(entry->second);
    }
  }
  return true;
}

}  // namespace

Renderer::~Renderer() {
  if (gif_ != nullptr) EGifCloseFile(gif_, nullptr);
  std::error_code ignored;
  std::filesystem::remove(PartialPath(), ignored);
}

absl::Status Renderer::Show(const v1::Rendering& rendering) {
  if (!rendering.text().empty()) {
    out_ << Printable(rendering.text()) << std::flush;
    printed_ = true;
  }
  if (rendering.pixels().empty() || ++pictures_ > kMaxPictures) return absl::OkStatus();
  if (gif_ == nullptr) ABSL_RETURN_IF_ERROR(Open(rendering));
  return AddPicture(rendering);
}

absl::Status Renderer::Finish() {
  if (gif_ == nullptr) {
    if (!printed_) out_ << "The environment drew nothing, neither text nor pictures.\n";
    return absl::OkStatus();
  }
  if (EGifCloseFile(std::exchange(gif_, nullptr), nullptr) != GIF_OK) return WriteError();
  if (std::rename(PartialPath().c_str(), path_.c_str()) != 0) return WriteError();
  out_ << "Saved " << (pictures_ > kMaxPictures ? absl::StrCat("the first ", kMaxPictures, " of ") : "") << pictures_
       << " pictures to " << path_.string() << "\n";
  return absl::OkStatus();
}

absl::Status Renderer::Open(const v1::Rendering& first) {
  gif_ = EGifOpenFileName(PartialPath().c_str(), false, nullptr);
  if (gif_ == nullptr) return WriteError();
  const double side = std::max(first.height(), first.width());
  const double zoom = side > kMostSide ? kMostSide / side : std::ceil(kLeastSide / side);
  const auto zoomed = [zoom](int size) { return std::max(1, static_cast<int>(size * zoom)); };
  constexpr std::string_view kAnimation = "NETSCAPE2.0";
  constexpr std::array<uint8_t, 3> kLoopForever = {1, 0, 0};
  EGifSetGifVersion(gif_, true);
  const bool written =
      EGifPutScreenDesc(gif_, zoomed(first.width()), zoomed(first.height()), 8, 0, nullptr) == GIF_OK &&
      EGifPutExtensionLeader(gif_, APPLICATION_EXT_FUNC_CODE) == GIF_OK &&
      EGifPutExtensionBlock(gif_, kAnimation.size(), kAnimation.data()) == GIF_OK &&
      EGifPutExtensionBlock(gif_, kLoopForever.size(), kLoopForever.data()) == GIF_OK &&
      EGifPutExtensionTrailer(gif_) == GIF_OK;
  return written ? absl::OkStatus() : WriteError();
}

absl::Status Renderer::AddPicture(const v1::Rendering& picture) {
  Frame frame;
  // The last always fits: 6 x 6 x 6 colours.
  for (const int levels : {256, 32, 12, 6}) {
    if (Paint(picture, gif_->SHeight, gif_->SWidth, levels, frame)) break;
  }
  const ColorMapObject palette = {.ColorCount = kPaletteSize, .BitsPerPixel = 8, .Colors = frame.palette.data()};
  const double rate = picture.frames_per_second() > 0 ? picture.frames_per_second() : kUsualFramesPerSecond;
  // In hundredths of a second. Viewers take less than 2 to mean 10.
  const auto delay = static_cast<int>(std::clamp(std::round(100 / rate), 2.0, 500.0));
  const GraphicsControlBlock timing = {.DelayTime = delay, .TransparentColor = NO_TRANSPARENT_COLOR};
  std::array<GifByteType, 4> extension{};
  EGifGCBToExtension(&timing, extension.data());
  const bool written = EGifPutExtension(gif_, GRAPHICS_EXT_FUNC_CODE, extension.size(), extension.data()) == GIF_OK &&
                       EGifPutImageDesc(gif_, 0, 0, gif_->SWidth, gif_->SHeight, false, &palette) == GIF_OK &&
                       EGifPutLine(gif_, frame.pixels.data(), static_cast<int>(frame.pixels.size())) == GIF_OK;
  return written ? absl::OkStatus() : WriteError();
}

absl::Status Renderer::WriteError() const {
  return absl::ErrnoToStatus(errno != 0 ? errno : EIO, absl::StrCat("cannot write ", path_.string()));
}

std::filesystem::path Renderer::PartialPath() const { return absl::StrCat(path_.string(), ".", getpid(), ".partial"); }

}  // namespace reprise
