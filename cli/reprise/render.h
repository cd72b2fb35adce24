#ifndef CLI_REPRISE_RENDER_H_
#define CLI_REPRISE_RENDER_H_

#include <cstdint>
#include <filesystem>
#include <iostream>
#include <utility>

#include "absl/status/status.h"
#include "reprise/v1/environment.pb.h"

struct GifFileType;

namespace reprise {

// Prints text, and streams pictures into an animated GIF. The file appears, or is replaced, only when it is whole.
class Renderer {
 public:
  static constexpr int kMaxPictures = 3000;

  explicit Renderer(std::filesystem::path gif, std::ostream& out = std::cout) : path_(std::move(gif)), out_(out) {}
  Renderer(const Renderer&) = delete;
  Renderer& operator=(const Renderer&) = delete;
  ~Renderer();

  // Takes a rendering as a pool hands it out. Pictures are scaled to the size of the first.
  absl::Status Show(const v1::Rendering& rendering);
  // Says where the pictures are, or that the environment drew nothing.
  absl::Status Finish();

 private:
  absl::Status Open(const v1::Rendering& first);
  absl::Status AddPicture(const v1::Rendering& picture);
  absl::Status WriteError() const;
  std::filesystem::path PartialPath() const;

  const std::filesystem::path path_;
  std::ostream& out_;
  GifFileType* gif_ = nullptr;
  int64_t pictures_ = 0;
  bool printed_ = false;
};

}  // namespace reprise

#endif  // CLI_REPRISE_RENDER_H_
