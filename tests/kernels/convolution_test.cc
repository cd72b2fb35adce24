#include <ATen/Context.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/from_blob.h>

#include <memory>

#include "absl/strings/str_format.h"
#include "tests/kernels/backend_test.h"

namespace reprise::kernels {
namespace {

// Those for pixels, then odd ones: lines of an odd length, cells that no patch covers, and a single patch.
constexpr ConvolutionShape kShapes[] = {{21, 21, 64, 32, 2, 1}, {20, 20, 32, 64, 4, 2}, {9, 9, 64, 64, 3, 1},
                                        {7, 7, 3, 16, 3, 1},    {11, 6, 1, 16, 3, 2},   {8, 5, 111, 48, 3, 1},
                                        {10, 7, 16, 112, 3, 2}, {3, 3, 16, 32, 3, 1}};

class ConvolutionTest : public BackendTest {
 protected:
  at::Tensor View(Matrix matrix) const {
    return at::from_blob(matrix.data, {matrix.rows, matrix.columns}, at::device(GetParam().device).dtype(type()));
  }

  // Returns a check of both passes on `rows` random pictures.
  std::function<void()> Check(Convolution& convolution, const ConvolutionShape& shape, const TestLayer& layer,
                              int64_t rows) {
    at::globalContext().setAllowTF32CuDNN(false);
    const auto pictures = [](const at::Tensor& flat, int64_t height, int64_t width) {
      return flat.view({flat.size(0), height, width, -1}).permute({0, 3, 1, 2});
    };
    const at::Tensor source = Random({rows, shape.height * shape.width * shape.inputs}).requires_grad_();
    const at::Tensor x = source.relu();
    const at::Tensor y = at::conv2d(pictures(x, shape.height, shape.width),
                                    pictures(layer.weight, shape.size, shape.size), layer.bias, shape.stride)
                             .permute({0, 2, 3, 1})
                             .flatten(1);
    const at::Tensor dy = Random(y.sizes());
    layer.weight.mutable_grad().reset();
    layer.bias.mutable_grad().reset();
    y.backward(dy);
    const double rounded = type() == at::kFloat ? 1e-5 : 8e-3;
    // cuDNN returns the weights' gradient in the compute type.
    const double summed = GetParam().device == at::kCPU ? 1e-5 : rounded;
    return [=, this, &convolution, &layer, device_x = OnDevice(x, type()), device_dy = OnDevice(dy, type())] {
      EXPECT_TRUE(IsClose(View(convolution.Forward(layer.layer, AsMatrix(device_x))), y.relu(), rounded));
      const at::Tensor weight = Poisoned(layer.weight.sizes(), at::kFloat);
      const at::Tensor bias = Poisoned(layer.bias.sizes(), at::kFloat);
      const bool to_input = shape.inputs % 16 == 0;
      const Matrix dx = convolution.Backward(layer.layer, AsMatrix(device_x), AsMatrix(device_dy),
                                             {weight.data_ptr<float>(), bias.data_ptr<float>()}, to_input);
      EXPECT_TRUE(!to_input || IsClose(View(dx), source.grad(), rounded));
      EXPECT_TRUE(IsClose(weight, layer.weight.grad(), summed));
      EXPECT_TRUE(IsClose(bias, layer.bias.grad(), summed));
    };
  }
};

TEST_P(ConvolutionTest, MatchesLibTorchForAnyBatchAndVersion) {
  for (const ConvolutionShape& shape : kShapes) {
    TestLayer layer = RandomLayer(shape.outputs, shape.size * shape.size * shape.inputs);
    const std::unique_ptr<Convolution> convolution = backend().NewConvolution(shape);
    for (const int64_t rows : {1, shape.height > 11 ? 7 : 53, 2}) {
      SCOPED_TRACE(absl::StrFormat("%d of %d x %d x %d", rows, shape.height, shape.width, shape.inputs));
      ForEachVariant(Check(*convolution, shape, layer, rows));
      ChangeWeights(layer);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, ConvolutionTest, testing::ValuesIn(AllSettings()), SettingName);

}  // namespace
}  // namespace reprise::kernels
