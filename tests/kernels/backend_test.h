// The fixture that runs one test on every device, in every compute type.
#ifndef TESTS_KERNELS_BACKEND_TEST_H_
#define TESTS_KERNELS_BACKEND_TEST_H_

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "common/kernels/backend.h"
#include "gtest/gtest.h"

namespace reprise::kernels {

struct Setting {
  at::DeviceType device;
  at::ScalarType type;
};

std::vector<Setting> AllSettings();
// Such as `cpu_fp32` or `cuda_bf16`.
std::string SettingName(const testing::TestParamInfo<Setting>& info);

// Views the last dimension as columns and the others as rows.
Matrix AsMatrix(const at::Tensor& tensor);

// Whether the norm of the difference is within `tolerance` of the norm of `expected`.
testing::AssertionResult IsClose(const at::Tensor& actual, const at::Tensor& expected, double tolerance);

// A layer's float64 weights, which collect the reference gradient, and their copies on the device.
struct TestLayer {
  at::Tensor weight, bias;
  at::Tensor device_weight, device_bias, device_typed_bias;
  Layer layer;
};

class BackendTest : public testing::TestWithParam<Setting> {
 protected:
  void SetUp() override;
  // Fails if anything was written around the tensors that Poisoned gave out.
  void TearDown() override;

  Backend& backend() const { return *backend_; }
  at::ScalarType type() const { return GetParam().type; }

  // Normal float64 values on the host that the compute type holds exactly.
  at::Tensor Random(at::IntArrayRef shape, double scale = 1) const;
  // A device tensor with every bit set, which is NaN, as has the memory around it.
  at::Tensor Poisoned(at::IntArrayRef shape, at::ScalarType type);
  at::Tensor OnDevice(const at::Tensor& values, at::ScalarType type);
  // From now on tensors are aligned only to their element size, or again to 64 bytes. Bytes are always aligned.
  void SetUnaligned(bool unaligned) { unaligned_ = unaligned; }

  TestLayer RandomLayer(int64_t outputs, int64_t inputs);
  // Overwrites the weights where they lie, under a new version.
  void ChangeWeights(TestLayer& layer) const;

  // On the CPU, runs `check` with each instruction set, and then with several threads. On CUDA, runs it once.
  void ForEachVariant(const std::function<void()>& check) const;

 private:
  Backend* backend_ = nullptr;
  bool unaligned_ = false;
  std::vector<at::Tensor> guards_;
};

}  // namespace reprise::kernels

#endif  // TESTS_KERNELS_BACKEND_TEST_H_
