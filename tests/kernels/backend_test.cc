#include "tests/kernels/backend_test.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Parallel.h>
#include <ATen/ops/full.h>
#include <ATen/ops/randn.h>
#include <omp.h>

#include <cmath>
#include <cstdlib>

#include "common/kernels/cuda_loader.h"
#include "hwy/targets.h"

namespace reprise::kernels {
namespace {

constexpr int64_t kGuardBytes = 256;
constexpr int kPoison = 0xff;

TEST(InstructionSetTest, Bfloat16FollowsTheLimitOfOneDnn_cpu) {
  const char* limit = std::getenv("ONEDNN_MAX_CPU_ISA");
  if (limit == nullptr) GTEST_SKIP() << "ctest sets ONEDNN_MAX_CPU_ISA to instruction sets without bf16";
  EXPECT_FALSE(CpuBackend().HasBfloat16());
}

}  // namespace

std::vector<Setting> AllSettings() {
  return {{at::kCPU, at::kFloat}, {at::kCPU, at::kBFloat16}, {at::kCUDA, at::kFloat}, {at::kCUDA, at::kBFloat16}};
}

std::string SettingName(const testing::TestParamInfo<Setting>& info) {
  return std::string(info.param.device == at::kCPU ? "cpu" : "cuda") +
         (info.param.type == at::kFloat ? "_fp32" : "_bf16");
}

Matrix AsMatrix(const at::Tensor& tensor) {
  return {.data = tensor.data_ptr(),
          .type = tensor.scalar_type() == at::kFloat ? Type::kFloat : Type::kBfloat16,
          .rows = tensor.numel() / tensor.size(-1),
          .columns = tensor.size(-1)};
}

testing::AssertionResult IsClose(const at::Tensor& actual, const at::Tensor& expected, double tolerance) {
  // A result of one or two elements can cancel to nearly nothing.
  constexpr double kLeastNorm = 0.1;
  const at::Tensor reference = expected.detach().cpu().to(at::kDouble);
  const double difference = actual.cpu().to(at::kDouble).sub(reference).norm().item<double>();
  const double error = difference / (reference.norm().item<double>() + kLeastNorm);
  if (error <= tolerance) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "the relative error is " << error << ", over " << tolerance;
}

void BackendTest::SetUp() {
  // Whatever this test's device, the library must be loaded before the first tensor of the process.
  static const absl::StatusOr<Backend*> cuda = HasNvidiaGpu() ? CudaBackend() : nullptr;
  if (GetParam().device == at::kCUDA) {
    ASSERT_TRUE(cuda.ok()) << cuda.status();
    if (*cuda == nullptr) GTEST_SKIP() << "There is no NVIDIA GPU";
  }
  backend_ = GetParam().device == at::kCUDA ? *cuda : &CpuBackend();
  if (type() == at::kBFloat16 && !backend_->HasBfloat16()) GTEST_SKIP() << "The device has no bf16 products";
  at::set_num_threads(1);
  at::Generator(at::detail::getDefaultCPUGenerator()).set_current_seed(1);
}

void BackendTest::TearDown() {
  for (const at::Tensor& guard : guards_) {
    ASSERT_TRUE(guard.cpu().eq(kPoison).all().item<bool>()) << "Memory next to a tensor was overwritten";
  }
}

at::Tensor BackendTest::Random(at::IntArrayRef shape, double scale) const {
  return at::randn(shape, at::kFloat).mul_(scale).to(type()).to(at::kDouble);
}

at::Tensor BackendTest::Poisoned(at::IntArrayRef shape, at::ScalarType type) {
  const auto element = static_cast<int64_t>(at::elementSize(type));
  const int64_t begin = kGuardBytes + (unaligned_ && type != at::kByte ? element : 0);
  const int64_t end = begin + c10::multiply_integers(shape) * element;
  const at::Tensor bytes = at::full({end + kGuardBytes}, kPoison, at::device(GetParam().device).dtype(at::kByte));
  guards_.push_back(bytes.slice(0, 0, begin));
  guards_.push_back(bytes.slice(0, end));
  return bytes.slice(0, begin, end).view(type).view(shape);
}

at::Tensor BackendTest::OnDevice(const at::Tensor& values, at::ScalarType type) {
  return Poisoned(values.sizes(), type).copy_(values.detach());
}

TestLayer BackendTest::RandomLayer(int64_t outputs, int64_t inputs) {
  TestLayer result{.device_weight = Poisoned({outputs, inputs}, type()),
                   .device_bias = Poisoned({outputs}, at::kFloat),
                   .device_typed_bias = Poisoned({outputs}, type())};
  result.layer.weight = AsMatrix(result.device_weight);
  result.layer.bias = result.device_bias.data_ptr<float>();
  result.layer.typed_bias = result.device_typed_bias.data_ptr();
  ChangeWeights(result);
  return result;
}

void BackendTest::ChangeWeights(TestLayer& layer) const {
  layer.weight = Random(layer.device_weight.sizes(), 1 / std::sqrt(layer.device_weight.size(1))).requires_grad_();
  layer.bias = Random(layer.device_bias.sizes(), 0.5).requires_grad_();
  layer.device_weight.copy_(layer.weight.detach());
  layer.device_bias.copy_(layer.bias.detach());
  layer.device_typed_bias.copy_(layer.bias.detach());
  ++layer.layer.version;
}

void BackendTest::ForEachVariant(const std::function<void()>& check) const {
  if (GetParam().device == at::kCUDA) return check();
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    check();
  }
  hwy::SetSupportedTargetsForTest(0);
  SCOPED_TRACE("three threads");
  omp_set_num_threads(3);
  check();
  omp_set_num_threads(1);
}

}  // namespace reprise::kernels
