#include "common/kernels/cuda/convolution.h"

#include <ATen/core/Tensor.h>
#include <ATen/ops/convolution.h>
#include <ATen/ops/convolution_backward.h>
#include <ATen/ops/cudnn_convolution_relu.h>
#include <ATen/ops/from_blob.h>

#include "common/kernels/portable/row_kernel.h"

namespace reprise::kernels::cuda {
namespace {

at::Tensor View(const void* data, Type type, at::IntArrayRef shape) {
  const at::Device gpu(at::kCUDA, 0);
  return at::for_blob(const_cast<void*>(data), shape)
      .options(at::TensorOptions(gpu).dtype(type == Type::kFloat ? at::kFloat : at::kBFloat16))
      .target_device(gpu)
      .make_tensor();
}

// LibTorch's convolutions name their axes channels first, wherever they lie in memory.
at::Tensor Pictures(Matrix matrix, int64_t height, int64_t width) {
  return View(matrix.data, matrix.type, {matrix.rows, height, width, matrix.columns / (height * width)})
      .permute({0, 3, 1, 2});
}

Matrix Keep(const at::Tensor& pictures, Type type, at::Tensor& owner) {
  owner = pictures.permute({0, 2, 3, 1}).contiguous();
  return {owner.data_ptr(), type, owner.size(0), owner.numel() / owner.size(0)};
}

class CudnnConvolution final : public Convolution {
 public:
  CudnnConvolution(const ConvolutionShape& shape, Backend& backend) : shape_(shape), backend_(backend) {}

  Matrix Forward(const Layer& layer, Matrix x) override {
    const at::Tensor input = Pictures(x, shape_.height, shape_.width);
    const at::Tensor weight = Pictures(layer.weight, shape_.size, shape_.size);
    const at::Tensor bias = View(layer.typed_bias, x.type, {shape_.outputs});
    const int64_t stride = shape_.stride;
    // The fused kernels want cells of whole 16 bytes, which a grid's first layer seldom has.
    return Keep(
        shape_.inputs % 8 == 0
            ? at::cudnn_convolution_relu(input, weight, bias, {stride, stride}, {0, 0}, {1, 1}, 1)
            : at::convolution(input, weight, bias, {stride, stride}, {0, 0}, {1, 1}, /*transposed=*/false, {0, 0}, 1)
                  .relu_(),
        x.type, y_);
  }

  Matrix Backward(const Layer& layer, Matrix x, Matrix dy, LayerGradient gradient, bool to_input) override {
    const int64_t stride = shape_.stride;
    const auto [input, weight, bias] = at::convolution_backward(
        Pictures(dy, shape_.output_height(), shape_.output_width()), Pictures(x, shape_.height, shape_.width),
        Pictures(layer.weight, shape_.size, shape_.size), at::IntArrayRef(shape_.outputs), {stride, stride}, {0, 0},
        {1, 1}, /*transposed=*/false, {0, 0}, 1, {to_input, true, true});
    Pictures({gradient.weight, Type::kFloat, shape_.outputs, layer.weight.columns}, shape_.size, shape_.size)
        .copy_(weight);
    View(gradient.bias, Type::kFloat, {shape_.outputs}).copy_(bias);
    if (!to_input) return {};
    const Matrix dx = Keep(input, x.type, dx_);
    backend_.Run({ReluGradient{.y = x, .dy = dx}});
    return dx;
  }

 private:
  const ConvolutionShape shape_;
  Backend& backend_;
  at::Tensor y_, dx_;
};

}  // namespace

std::unique_ptr<Convolution> NewConvolution(const ConvolutionShape& shape, Backend& backend) {
  return std::make_unique<CudnnConvolution>(shape, backend);
}

}  // namespace reprise::kernels::cuda
