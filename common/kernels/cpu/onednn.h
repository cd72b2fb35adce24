// oneDNN's matmul primitives, made once for each shape and thread.
#ifndef COMMON_KERNELS_CPU_ONEDNN_H_
#define COMMON_KERNELS_CPU_ONEDNN_H_

#include <omp.h>

#include <compare>
#include <cstddef>
#include <cstdint>
#include <oneapi/dnnl/dnnl.hpp>

#include "common/kernels/backend.h"

namespace reprise::kernels::cpu {

// Whether the processor has `isa` and ONEDNN_MAX_CPU_ISA allows it.
bool MayUse(dnnl::cpu_isa isa);

const dnnl::engine& Engine();
// The calling thread's.
const dnnl::stream& Stream();
dnnl::memory::desc Layout(int64_t rows, int64_t columns, Type type, dnnl::memory::format_tag format);

enum class Operation : uint8_t {
  // b is packed, and a bias is added.
  kProject,
  kProjectAndRelu,
  // b is packed.
  kProjectBack,
  // a is stored transposed.
  kWeightGradient,
};

// c [m, n] = a [m, k] b [k, n]
struct Problem {
  Operation operation;
  Type type;
  Type result_type;
  int64_t m, n, k;
  int threads = omp_get_max_threads();

  auto operator<=>(const Problem&) const = default;
};

class Plan {
 public:
  // The result is the calling thread's, and valid until its next call.
  static const Plan& For(const Problem& problem);

  explicit Plan(const Problem& problem);

  const dnnl::memory::desc& b_layout() const { return b_layout_; }
  // `bias` is null if the operation has none.
  void Run(void* a, void* b, const float* bias, void* c) const;

 private:
  explicit Plan(const dnnl::matmul::primitive_desc& description);

  dnnl::matmul primitive_;
  dnnl::memory::desc b_layout_;
  size_t scratch_bytes_;
  // These are pointed at new data for each run.
  dnnl::memory a_, b_, bias_, c_, scratch_;
};

}  // namespace reprise::kernels::cpu

#endif  // COMMON_KERNELS_CPU_ONEDNN_H_
