#include "common/kernels/cuda/matmul.h"

#include <cublasLt.h>

#include <algorithm>
#include <bit>
#include <cstdint>

#include "common/kernels/cuda/device.h"

namespace reprise::kernels::cuda {
namespace {

constexpr size_t kWorkspaceBytes = 32 << 20;

void CheckBlas(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) Fail("cuBLASLt", cublasLtGetStatusString(status));
}

cublasLtHandle_t Handle() {
  static const cublasLtHandle_t handle = [] {
    cublasLtHandle_t created = nullptr;
    CheckBlas(cublasLtCreate(&created));
    return created;
  }();
  return handle;
}

// cuBLASLt is column-major, so it sees each matrix transposed and computes resultᵀ = rightᵀ leftᵀ.
cublasLtMatrixLayoutOpaque_t Layout(const Matrix& matrix) {
  cublasLtMatrixLayoutOpaque_t layout;
  CheckBlas(cublasLtMatrixLayoutInit(&layout, matrix.type == Type::kFloat ? CUDA_R_32F : CUDA_R_16BF, matrix.columns,
                                     matrix.rows, matrix.columns));
  return layout;
}

cublasLtMatmulDescOpaque_t Operation(const Product& product) {
  cublasLtMatmulDescOpaque_t operation;
  CheckBlas(cublasLtMatmulDescInit(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  const auto set = [&](cublasLtMatmulDescAttributes_t name, auto value) {
    CheckBlas(cublasLtMatmulDescSetAttribute(&operation, name, &value, sizeof(value)));
  };
  set(CUBLASLT_MATMUL_DESC_TRANSA, product.transpose_right ? CUBLAS_OP_T : CUBLAS_OP_N);
  set(CUBLASLT_MATMUL_DESC_TRANSB, product.transpose_left ? CUBLAS_OP_T : CUBLAS_OP_N);
  if (product.bias != nullptr) {
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, product.relu ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_BIAS);
    set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, product.bias);
  }
  return operation;
}

// No kernel needs more than 16 bytes. Stopping there keeps the choice of kernel, and so the rounding, the same
// wherever the allocator puts a tensor.
uint32_t Alignment(const void* data) { return 1U << std::countr_zero(reinterpret_cast<uintptr_t>(data) | 16); }

cublasLtMatmulPreferenceOpaque_t Preference(const Product& product) {
  cublasLtMatmulPreferenceOpaque_t preference;
  CheckBlas(cublasLtMatmulPreferenceInit(&preference));
  const auto set = [&](cublasLtMatmulPreferenceAttributes_t name, auto value) {
    CheckBlas(cublasLtMatmulPreferenceSetAttribute(&preference, name, &value, sizeof(value)));
  };
  set(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kWorkspaceBytes);
  // The other schemes add in place, or round partial sums to bf16.
  set(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
  set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, Alignment(product.right.data));
  set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, Alignment(product.left.data));
  const uint32_t result_alignment = std::min(Alignment(product.result.data), Alignment(product.bias));
  set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, result_alignment);
  set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, result_alignment);
  return preference;
}

}  // namespace

void Matmul(const Product& product) {
  auto operation = Operation(product);
  auto preference = Preference(product);
  auto left = Layout(product.left), right = Layout(product.right), result = Layout(product.result);
  cublasLtMatmulHeuristicResult_t choice;
  int choices = 0;
  CheckBlas(cublasLtMatmulAlgoGetHeuristic(Handle(), &operation, &right, &left, &result, &result, &preference, 1,
                                           &choice, &choices));
  if (choices == 0) CheckBlas(CUBLAS_STATUS_NOT_SUPPORTED);

  const Scratch workspace = NewScratch(choice.workspaceSize);
  const float one = 1, zero = 0;
  CheckBlas(cublasLtMatmul(Handle(), &operation, &one, product.right.data, &right, product.left.data, &left, &zero,
                           product.result.data, &result, product.result.data, &result, &choice.algo, workspace.get(),
                           choice.workspaceSize, CurrentStream()));
}

}  // namespace reprise::kernels::cuda
