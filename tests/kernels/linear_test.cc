#include <ATen/ops/linear.h>

#include <cmath>

#include "absl/strings/str_format.h"
#include "tests/kernels/backend_test.h"

namespace reprise::kernels {
namespace {

struct Shape {
  int64_t rows, inputs, outputs;
};

constexpr Shape kShapes[] = {{1, 1, 1},      {1, 24, 128},    {1, 128, 4},     {2, 3136, 512}, {3, 7, 18},
                             {5, 1, 512},    {16, 128, 128},  {17, 100, 1},    {64, 513, 18},  {130, 3136, 4},
                             {131, 33, 100}, {768, 64, 64},   {257, 777, 512}, {1001, 128, 1}, {3840, 24, 128},
                             {3840, 128, 4}, {2050, 128, 128}};

// Inputs are exact and sums are in fp32, so only the type of the result matters.
double Tolerance(const at::Tensor& result) { return result.scalar_type() == at::kFloat ? 1e-5 : 4e-3; }

class LinearTest : public BackendTest {
 protected:
  // Returns a check of every operation on `rows` random rows.
  std::function<void()> Check(const TestLayer& layer, int64_t rows) {
    const at::Tensor x = Random({rows, layer.weight.size(1)}).requires_grad_();
    const at::Tensor y = at::linear(x, layer.weight, layer.bias);
    const at::Tensor dy = Random(y.sizes());
    layer.weight.mutable_grad().reset();
    layer.bias.mutable_grad().reset();
    y.backward(dy);
    return [=, this, &layer, device_x = OnDevice(x, type()), device_dy = OnDevice(dy, type())] {
      for (const bool relu : {false, true}) {
        for (const at::ScalarType result_type : {type(), at::kFloat}) {
          const at::Tensor result = Poisoned(y.sizes(), result_type);
          backend().Linear(layer.layer, AsMatrix(device_x), relu, AsMatrix(result));
          EXPECT_TRUE(IsClose(result, relu ? y.detach().relu() : y, Tolerance(result))) << "relu " << relu;
        }
      }
      const at::Tensor dx = Poisoned(x.sizes(), type());
      backend().LinearInputGradient(layer.layer, AsMatrix(device_dy), AsMatrix(dx));
      EXPECT_TRUE(IsClose(dx, x.grad(), Tolerance(dx)));

      const at::Tensor weight = Poisoned(layer.weight.sizes(), at::kFloat);
      const at::Tensor bias = Poisoned(layer.bias.sizes(), at::kFloat);
      backend().LinearWeightGradient(AsMatrix(device_x), AsMatrix(device_dy),
                                     {weight.data_ptr<float>(), bias.data_ptr<float>()});
      EXPECT_TRUE(IsClose(weight, layer.weight.grad(), Tolerance(weight)));
      EXPECT_TRUE(IsClose(bias, layer.bias.grad(), Tolerance(bias)));
    };
  }
};

TEST_P(LinearTest, MatchesLibTorch) {
  bool unaligned = false;
  for (const auto [rows, inputs, outputs] : kShapes) {
    unaligned = !unaligned;
    SCOPED_TRACE(absl::StrFormat("%d rows, %d to %d, unaligned %v", rows, inputs, outputs, unaligned));
    SetUnaligned(unaligned);
    const TestLayer layer = RandomLayer(outputs, inputs);
    ForEachVariant(Check(layer, rows));
  }
}

TEST_P(LinearTest, OneLayerServesAnyRowCountAndFollowsItsVersion) {
  TestLayer layer = RandomLayer(192, 256);
  for (int version = 0; version < 3; ++version) {
    for (const int64_t rows : {1, 700, 16, 333, 1}) Check(layer, rows)();
    ChangeWeights(layer);
  }
}

TEST_P(LinearTest, NanStaysInItsRow) {
  // With an odd number of inputs, a pair of bf16 values could straddle two rows.
  const TestLayer layer = RandomLayer(130, 33);
  for (const int64_t rows : {2, 1500}) {
    const at::Tensor x = OnDevice(Random({rows, 33}), type());
    x[1][0].fill_(NAN);
    ForEachVariant([&] {
      const at::Tensor y = Poisoned({rows, 130}, type());
      backend().Linear(layer.layer, AsMatrix(x), /*relu=*/false, AsMatrix(y));
      const at::Tensor is_nan = y.cpu().isnan();
      EXPECT_TRUE(is_nan[1].all().item<bool>());
      EXPECT_EQ(is_nan.sum().item<int64_t>(), 130);
    });
  }
}

TEST_P(LinearTest, RecordedWorkReadsItsMemoryAgain) {
  TestLayer layer = RandomLayer(18, 24);
  const at::Tensor device_x = OnDevice(Random({5, 24}), type());
  const at::Tensor y = Poisoned({5, 18}, at::kFloat);
  const auto work = [&] { backend().Linear(layer.layer, AsMatrix(device_x), /*relu=*/false, AsMatrix(y)); };
  work();
  const std::function<void()> replay = backend().Record(work);
  const at::Tensor x = Random({5, 24});
  device_x.copy_(x);
  ChangeWeights(layer);
  replay();
  EXPECT_TRUE(IsClose(y, at::linear(x, layer.weight, layer.bias), Tolerance(y)));
}

INSTANTIATE_TEST_SUITE_P(, LinearTest, testing::ValuesIn(AllSettings()), SettingName);

}  // namespace
}  // namespace reprise::kernels
