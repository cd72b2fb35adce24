#ifndef COMMON_KERNELS_CPU_FLUSH_DENORMALS_H_
#define COMMON_KERNELS_CPU_FLUSH_DENORMALS_H_

#include <pmmintrin.h>

namespace reprise::kernels::cpu {

// While it lives, this thread treats denormals as zero. Gradients fade into them, and each can cost a hundred cycles.
class FlushDenormals {
 public:
  FlushDenormals() { _mm_setcsr(saved_ | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON); }
  ~FlushDenormals() { _mm_setcsr(saved_); }
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

 private:
  unsigned int saved_ = _mm_getcsr();
};

}  // namespace reprise::kernels::cpu

#endif  // COMMON_KERNELS_CPU_FLUSH_DENORMALS_H_
