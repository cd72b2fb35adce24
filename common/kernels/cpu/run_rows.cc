#include "common/kernels/cpu/run_rows.h"

#include <variant>

#include "common/kernels/portable/row_kernel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/kernels/cpu/run_rows.cc"
#include <hwy/foreach_target.h>  // Must precede highway.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace reprise::kernels::cpu::HWY_NAMESPACE {
namespace {

struct OneLane {
  static constexpr int index = 0;
  static constexpr int kCount = 1;
  static float Sum(float x) { return x; }
  static float Max(float x) { return x; }
};

// Flattened, so that the whole kernel is compiled for this instruction set. The copy cannot alias its outputs.
template <typename Kernel>
HWY_FLATTEN void RunAll(const Kernel kernel) {
  const int64_t rows = kernel.rows();
  for (int64_t row = 0; row < rows; ++row) kernel(row, OneLane());
}

void Visit(const RowKernel& kernel) {
  std::visit([](const auto& one) { RunAll(one); }, kernel.kernel);
}

}  // namespace
}  // namespace reprise::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reprise::kernels::cpu {

HWY_EXPORT(Visit);

void RunRows(const RowKernel& kernel) { HWY_DYNAMIC_DISPATCH(Visit)(kernel); }

}  // namespace reprise::kernels::cpu
#endif
