// Four steps that need both a remembered vector and the current image.
//
// "RNN" is [cue as -1 or 1 (0 after the first step), 1 if an answer counts, noise, noise]. "CNN" is [9, 11, 11], drawn
// anew at each step: a 3 x 3 mark somewhere in channel 0 or 1, and a stray point in each of the other channels. At the
// last two steps, the right action is the mark's channel if the cue was -1, and the other one if it was 1. It pays 0.5,
// and the wrong one -0.5. With `lookback`, "RNN" holds that many of the latest vectors, oldest first.
//
// Best return: 1. Without the vector, the image or memory: 0. A look-back of 4 or more stands in for memory.
#include <algorithm>
#include <array>

#include "actor/envs/builtin/list.h"
#include "common/spec/spec.h"

namespace reprise {
namespace {

constexpr int kImageKey = 0;
constexpr int kVectorKey = 1;
constexpr int kChannels = 9;
constexpr int kSide = 11;
constexpr int kArea = kSide * kSide;
constexpr int kMarkSide = 3;
constexpr int kVectorSize = 4;
constexpr int kFirstQuestion = 2;
constexpr int kSteps = 4;
constexpr int kQuestions = kSteps - kFirstQuestion;

class RecallAndLook final : public Environment {
 public:
  explicit RecallAndLook(int vectors) : window_size_(vectors * kVectorSize) {}

  void Reset(Random& random, const CopyStep& out) override {
    cue_ = random.Below(2);
    steps_ = 0;
    right_answers_ = 0;
    std::fill_n(out.observation<float>(kVectorKey), window_size_, 0.0F);
    Observe(random, out);
  }

  void Step(absl::Span<const int32_t> actions, Random& random, const CopyStep& out) override {
    if (steps_ >= kFirstQuestion) {
      const bool right = actions[0] == (cue_ ^ channel_);
      right_answers_ += right ? 1 : 0;
      out.Pay((right ? 1.0F : -1.0F) / kQuestions);
    }
    if (++steps_ == kSteps) out.End(v1::STANDING_TERMINATED);
    Observe(random, out);
  }

  void Report(const CopyStep& out) const override { out.AddInfo("success", right_answers_ == kQuestions ? 1 : 0); }

 private:
  void Observe(Random& random, const CopyStep& out) {
    const std::array<float, kVectorSize> vector = {steps_ == 0 ? static_cast<float>(2 * cue_ - 1) : 0,
                                                   steps_ >= kFirstQuestion ? 1.0F : 0, random.Uniform(),
                                                   random.Uniform()};
    auto* window = out.observation<float>(kVectorKey);
    std::ranges::copy(vector, std::shift_left(window, window + window_size_, kVectorSize));

    auto* image = out.observation<float>(kImageKey);
    std::fill_n(image, kChannels * kArea, 0.0F);
    channel_ = random.Below(2);
    const int top = random.Below(kSide - kMarkSide + 1);
    const int left = random.Below(kSide - kMarkSide + 1);
    for (int row = top; row < top + kMarkSide; ++row) {
      std::fill_n(&image[channel_ * kArea + row * kSide + left], kMarkSide, 1.0F);
    }
    for (int channel = 2; channel < kChannels; ++channel) image[channel * kArea + random.Below(kArea)] = 1;
  }

  const int window_size_;
  int cue_ = 0;
  int channel_ = 0;
  int steps_ = 0;
  int right_answers_ = 0;
};

}  // namespace

EnvironmentKind DescribeRecallAndLook(Arguments& arguments) {
  const int lookback = arguments.Integer("lookback", 0, 0, 1024);
  std::vector<int64_t> vector_shape = {kVectorSize};
  if (lookback > 0) vector_shape.insert(vector_shape.begin(), lookback);
  v1::EnvironmentSpec spec = SingleAgentSpec(2, v1::DATA_TYPE_FLOAT32, {kChannels, kSide, kSide});
  spec.mutable_observations(kImageKey)->mutable_tensor()->set_name("CNN");
  *spec.add_observations()->mutable_tensor() = MakeTensorSpec("RNN", v1::DATA_TYPE_FLOAT32, vector_shape);
  return {spec, [=] { return std::make_unique<RecallAndLook>(std::max(lookback, 1)); }};
}

}  // namespace reprise
