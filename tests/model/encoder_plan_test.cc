#include "common/model/encoder_plan.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "gmock/gmock.h"
#include "tests/model/keys.h"

namespace reprise {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

std::vector<std::string> Lines(const std::vector<v1::ObservationSpec>& keys, const std::string& model) {
  return Describe(PlanOf(SpecOf(keys), "previous_action: false " + model).value().networks[0].encoders);
}

std::string Refusal(const v1::ObservationSpec& key, const std::string& model) {
  return std::string(PlanOf(SpecOf({key}), model).status().message());
}

TEST(EncoderPlan, TheSpaceAloneChoosesAnEncoder) {
  const std::pair<v1::ObservationSpec, std::string> cases[] = {
      {Box("x", kFloat32, {}), "mlp 64"},
      {Box("x", kUint8, {128}), "mlp 64"},
      {Box("x", kFloat32, {10, 7}), "mlp 64"},
      {Box("x", kInt8, {3, 3, 2}), "mlp 64"},
      {Box("x", kBool, {4, 4, 16}), "mlp 64"},
      {Box("x", kUint8, {7, 7, 3}), "7 x 7 with 3 channels last -> cnn 16, 32 -> 64"},
      {Box("x", kInt8, {6, 7, 2}), "6 x 7 with 2 channels last -> cnn 16, 32 -> 64"},
      {Box("x", kBool, {8, 8, 111}), "8 x 8 with 111 channels last -> cnn 32, 64 -> 64"},
      {Box("x", kBool, {119, 8, 8}), "8 x 8 with 119 channels first -> cnn 32, 64 -> 64"},
      {Box("x", kFloat32, {3, 6, 7}), "6 x 7 with 3 channels first -> cnn 16, 32 -> 64"},
      {Box("x", kFloat32, {9, 11, 11}), "11 x 11 with 9 channels first -> cnn 16, 32 -> 64"},
      {Box("x", kFloat32, {84, 84}), "84 x 84 with 1 channel -> cnn 16, 32, 64, 64 -> 64"},
      {Box("x", kUint8, {84, 84}), "84 x 84 with 1 channel -> cnn 32, 64, 64 -> 64"},
      {Box("x", kUint8, {210, 160, 3}), "210 x 160 with 3 channels last -> cnn 32, 64, 64 -> 64"},
      {Box("x", kUint8, {84, 84, 12}), "84 x 84 with 12 channels last -> cnn 32, 64, 64 -> 64"},
      {Box("x", kUint8, {4, 84, 84}), "84 x 84 with 4 channels first -> cnn 32, 64, 64 -> 64"},
      {Box("x", kUint8, {4, 96, 96, 3}), "96 x 96 with 3 channels last, 4 stacked -> cnn 32, 64, 64 -> 64"},
      {Categories("x", {}, {64}), "mlp 64"},
      {Categories("x", {200}, {2}), "mlp 64"},
      {Categories("x", {}, {500}), "embedding 64"},
      {Categories("x", {20}, {40}), "embedding 64"}};
  for (const auto& [key, expected] : cases) {
    EXPECT_THAT(Lines({key}, ""), ElementsAre(absl::StrCat(Describe(key), " -> ", expected, " -> core")));
  }
}

TEST(EncoderPlan, OnlyLargePicturesOfBytesArePixels) {
  const v1::EnvironmentSpec spec = SpecOf({Box("a", kUint8, {7, 7, 3}), Box("b", kUint8, {3, 36, 36}),
                                           Box("c", kFloat32, {40, 40, 3}), Box("d", kUint8, {40, 40})});
  EXPECT_THAT(PlanOf(spec)->networks[0].encoders.PixelKeys(), ElementsAre(1, 3));
  EXPECT_THAT(PlanOf(spec, Entry("b", "kind: ENCODER_KIND_MLP") + Entry("d", "kind: ENCODER_KIND_LOOKBACK"))
                  ->networks[0]
                  .encoders.PixelKeys(),
              IsEmpty());
}

TEST(EncoderPlan, TheInnermostEntryCountsAndTheRestShareAnMlpOnEachRoute) {
  const auto key = [](std::string_view name) { return Box(name, kFloat32, {2}); };
  EXPECT_THAT(
      Lines({key("arm/a"), key("arm/b"), key("arm/c"), key("army"), key("leg")},
            "encoder_layers: 2" + Entry("arm", "route: ROUTE_AROUND") + Entry("arm/b", "width: 5")),
      ElementsAre("arm/b: float32[2] -> mlp 5, 5 -> core", "army: float32[2], leg: float32[2] -> mlp 64, 64 -> core",
                  "arm/a: float32[2], arm/c: float32[2] -> mlp 64, 64 -> around the core"));
}

TEST(EncoderPlan, AKindThatDoesNotFitIsRefusedWithTheKey) {
  EXPECT_THAT(Refusal(Box("x", kFloat32, {9}), Entry("x", "kind: ENCODER_KIND_CNN")),
              AllOf(HasSubstr("`cnn` needs a height and a width"), HasSubstr("x: float32[9]")));
  EXPECT_THAT(Refusal(Categories("x", {3, 3}, {2, 3}), Entry("x", "kind: ENCODER_KIND_CNN")),
              HasSubstr("the same categories in every cell"));
  EXPECT_THAT(Refusal(Box("x", kInt64, {9}), Entry("x", "kind: ENCODER_KIND_EMBEDDING")),
              HasSubstr("Discrete or MultiDiscrete"));
  EXPECT_THAT(Refusal(Box("x", kFloat32, {}), Entry("x", "kind: ENCODER_KIND_LOOKBACK")), HasSubstr("first axis"));
  EXPECT_THAT(Refusal(Box("x", kFloat32, {4}), Entry("x", "kind: ENCODER_KIND_LOOKBACK cell: CORE_NONE")),
              HasSubstr("lstm or gru"));
  EXPECT_THAT(Refusal(Box("xy", kFloat32, {4}), Entry("x", "")),
              HasSubstr("names `x`, but the environment's keys are xy"));
}

// Checkpoints of format 1 hold these.
TEST(EncoderPlan, WithOnlyPixelsByThemselvesTheTensorsKeepTheirNamesAndOrder) {
  const ModelPlan plan =
      PlanOf(SpecOf({Categories("a", {}, {500}), Box("b", kUint8, {84, 84}), Box("c", kUint8, {4, 36, 36})}),
             "auto_encoders: AUTO_ENCODERS_PIXELS width: 128 stacked_frames: 4")
          .value();
  std::vector<std::string> tensors;
  for (const TensorPlan& tensor : plan.layout.tensors()) {
    if (tensor.name == "core.recurrent.weight") break;
    if (!tensor.name.ends_with(".bias")) tensors.push_back(tensor.name + " " + absl::StrJoin(tensor.shape, "x"));
  }
  EXPECT_THAT(tensors, ElementsAre("image.b.convolution0.weight 32x2x2x64", "image.b.convolution1.weight 64x4x4x32",
                                   "image.b.convolution2.weight 64x3x3x64", "image.b.dense.weight 128x3136",
                                   "features.mean 5688", "features.mean_remainder 5688", "features.scale 5688",
                                   "flat.weight 64x5688", "core.input.weight 384x192"));
}

TEST(EncoderPlan, StridesLeaveNoCellOfAGridOut) {
  for (int64_t height = 1; height < 40; ++height) {
    for (int64_t width = 1; width < 40; width += 3) {
      const EncoderPart part =
          PlanOf(SpecOf({Box("x", kFloat32, {height, width})}), Entry("x", "kind: ENCODER_KIND_CNN"))
              ->networks[0]
              .encoders.parts[0];
      for (auto [side, padded] :
           {std::pair<int64_t, int64_t>{height, part.picture.height}, {width, part.picture.width}}) {
        ASSERT_GE(padded, side);
        for (const LayerPlan& layer : part.convolutions) {
          ASSERT_TRUE(padded >= layer.size && (padded - layer.size) % layer.stride == 0) << height << " x " << width;
          padded = (padded - layer.size) / layer.stride + 1;
        }
      }
    }
  }
}

}  // namespace
}  // namespace reprise
