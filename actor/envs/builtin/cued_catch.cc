// A game of 20 steps on 84 x 84 grey pixels. For 4 frames one side of the screen lights up. After 6 dark frames a ball
// falls on each side, and the paddle must catch the one on the side that was lit, for 1 or else 0. The actions are
// stay, left and right. Only staying is legal until the balls appear, so neither the paddle nor the previous action
// can hold the cue. Best return: 1. Without memory, even with 7 stacked frames: 0.5.
#include <algorithm>
#include <array>

#include "actor/envs/builtin/list.h"

namespace reprise {
namespace {

constexpr int kSide = 84;
constexpr int kLanes = 5;
constexpr int kLanePixels = 16;
constexpr int kMarginPixels = (kSide - kLanes * kLanePixels) / 2;
constexpr int kPaddlePixels = 8;
constexpr int kFallPixels = 6;
constexpr int kCueFrames = 4;
constexpr int kFirstBallFrame = 10;
constexpr int kSteps = 20;
constexpr int kLeft = 1;
constexpr int kRight = 2;

class CuedCatch final : public Environment {
 public:
  void Reset(Random& random, const CopyStep& out) override {
    cue_ = random.Below(2);
    balls_ = {random.Below(2), 3 + random.Below(2)};
    paddle_ = kLanes / 2;
    steps_ = 0;
    Observe(out);
  }

  void Step(absl::Span<const int32_t> actions, Random& random, const CopyStep& out) override {
    if (actions[0] == kLeft) paddle_ = std::max(paddle_ - 1, 0);
    if (actions[0] == kRight) paddle_ = std::min(paddle_ + 1, kLanes - 1);
    ++steps_;
    Observe(out);
    out.Pay(Score());
    if (steps_ == kSteps) out.End(v1::STANDING_TERMINATED);
  }

  void Report(const CopyStep& out) const override { out.AddInfo("success", Score()); }

  std::optional<v1::Rendering> Render(const CopyStep& step) const override {
    v1::Rendering picture;
    for (const char shade : absl::MakeSpan(step.observation<char>(), size_t{kSide} * kSide)) {
      picture.mutable_pixels()->append(3, shade);
    }
    picture.set_height(kSide);
    picture.set_width(kSide);
    picture.set_frames_per_second(8);
    return picture;
  }

 private:
  float Score() const { return steps_ == kSteps && paddle_ == balls_[cue_] ? 1 : 0; }

  void Observe(const CopyStep& out) const {
    auto* frame = out.observation<uint8_t>();
    std::fill_n(frame, kSide * kSide, uint8_t{0});
    const auto draw = [frame](int lane, int lanes, int top, int height, uint8_t shade) {
      for (int row = top; row < top + height; ++row) {
        std::fill_n(&frame[row * kSide + kMarginPixels + lane * kLanePixels], lanes * kLanePixels, shade);
      }
    };
    const bool falling = steps_ >= kFirstBallFrame;
    if (steps_ < kCueFrames) draw(3 * cue_, 2, 0, 4 * kLanePixels, 128);
    if (falling) {
      for (const int lane : balls_) draw(lane, 1, (steps_ - kFirstBallFrame) * kFallPixels, kLanePixels, 255);
    }
    draw(paddle_, 1, kSide - kPaddlePixels, kPaddlePixels, 255);
    out.legal()[kLeft] = out.legal()[kRight] = falling ? 1 : 0;
  }

  int cue_ = 0;                 // 0 for left, 1 for right.
  std::array<int, 2> balls_{};  // The lane of each side's ball.
  int paddle_ = 0;
  int steps_ = 0;
};

}  // namespace

EnvironmentKind DescribeCuedCatch(Arguments& arguments) {
  return {SingleAgentSpec(3, v1::DATA_TYPE_UINT8, {kSide, kSide}), std::make_unique<CuedCatch>};
}

}  // namespace reprise
