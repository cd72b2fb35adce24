#include "cli/reprise/render.h"

#include <gif_lib.h>

#include <sstream>

#include "common/process/private_folder.h"
#include "tests/envs/support.h"

namespace reprise {
namespace {

using ::testing::HasSubstr;

class Render : public testing::Test {
 protected:
  const std::unique_ptr<PrivateFolder> folder_ = Must(PrivateFolder::Create());
  const std::filesystem::path path_ = folder_->path() / "episode.gif";
  std::ostringstream out_;
};

// Red rises to the right and green downwards.
v1::Rendering Ramp(int height, int width) {
  v1::Rendering picture;
  picture.set_height(height);
  picture.set_width(width);
  picture.set_frames_per_second(25);
  for (int i = 0; i < height * width; ++i) {
    for (const int value : {i % width * 255 / width, i / width * 255 / height, 77}) {
      picture.mutable_pixels()->push_back(static_cast<char>(value));
    }
  }
  return picture;
}

TEST_F(Render, SavesPicturesThatReadBack) {
  Renderer renderer(path_, out_);
  EXPECT_EQ(renderer.Show(Ramp(5, 15)), absl::OkStatus());
  EXPECT_EQ(renderer.Show(Ramp(160, 480)), absl::OkStatus());
  EXPECT_FALSE(std::filesystem::exists(path_));
  EXPECT_EQ(renderer.Finish(), absl::OkStatus());
  EXPECT_EQ(out_.str(), "Saved 2 pictures to " + path_.string() + "\n");

  GifFileType* gif = DGifOpenFileName(path_.c_str(), nullptr);
  ASSERT_NE(gif, nullptr);
  ASSERT_EQ(DGifSlurp(gif), GIF_OK);
  ASSERT_EQ(std::tuple(gif->ImageCount, gif->SHeight, gif->SWidth), std::tuple(2, 80, 240));
  const auto colour = [&](int image, int y, int x) {
    const SavedImage& saved = gif->SavedImages[image];
    return saved.ImageDesc.ColorMap->Colors[saved.RasterBits[y * 240 + x]];
  };
  const GifColorType few = colour(0, 40, 130);
  EXPECT_EQ(std::tuple(+few.Red, +few.Green, +few.Blue), std::tuple(136, 102, 77)) << "few colours are exact";
  EXPECT_NEAR(colour(1, 40, 130).Red, 138, 12);
  EXPECT_NEAR(colour(1, 40, 130).Green, 127, 12);
  GraphicsControlBlock timing;
  DGifSavedExtensionToGCB(gif, 1, &timing);
  EXPECT_EQ(timing.DelayTime, 4);
  DGifCloseFile(gif, nullptr);
}

TEST_F(Render, StopsAtItsLimit) {
  Renderer renderer(path_, out_);
  for (int i = 0; i <= Renderer::kMaxPictures; ++i) ASSERT_EQ(renderer.Show(Ramp(1, 240)), absl::OkStatus());
  EXPECT_EQ(renderer.Finish(), absl::OkStatus());
  EXPECT_THAT(out_.str(), HasSubstr("Saved the first 3000 of 3001 pictures"));
}

TEST_F(Render, PrintsTextWithColoursButNoOtherControls) {
  Renderer renderer(path_, out_);
  v1::Rendering rendering;
  rendering.set_text("\033[41mS\033[0m\033]0;title\a\033[2J");
  EXPECT_EQ(renderer.Show(rendering), absl::OkStatus());
  EXPECT_EQ(renderer.Finish(), absl::OkStatus());
  EXPECT_EQ(out_.str(), "\033[41mS\033[0m]0;title[2J\n");
  EXPECT_TRUE(std::filesystem::is_empty(folder_->path()));
}

TEST_F(Render, SaysWhyThereIsNoFile) {
  EXPECT_EQ(Renderer(path_, out_).Finish(), absl::OkStatus());
  EXPECT_THAT(out_.str(), HasSubstr("drew nothing"));
  EXPECT_THAT(Renderer(path_ / "below.gif", out_).Show(Ramp(1, 1)).message(), HasSubstr("No such file or directory"));
  EXPECT_EQ(Renderer(path_, out_).Show(Ramp(1, 1)), absl::OkStatus());
  EXPECT_TRUE(std::filesystem::is_empty(folder_->path())) << "an unfinished file is removed";
}

TEST_F(Render, CuedCatchDrawsOnlyWhenAsked) {
  PoolOptions options = Options("cued_catch");
  const auto plain = Open(options);
  EXPECT_FALSE(Await(*plain).step->rendering);
  options.render = true;
  const auto pool = Open(options);
  const Timestep step = *Await(*pool).step;
  std::string expected;
  for (const char shade : Values<char>(step)) expected.append(3, shade);
  EXPECT_TRUE(step.rendering.value().pixels() == expected);
}

}  // namespace
}  // namespace reprise
