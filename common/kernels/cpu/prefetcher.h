#ifndef COMMON_KERNELS_CPU_PREFETCHER_H_
#define COMMON_KERNELS_CPU_PREFETCHER_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/container/inlined_vector.h"
#include "common/kernels/cpu/matrix.h"

namespace reprise::kernels::cpu {

// Memory that will be needed next. Small products bring it into the L2 cache while they are busy multiplying.
class Prefetcher {
 public:
  // Adds as many of these rows as the matrix has.
  void Add(const Matrix& matrix, int64_t begin, int64_t count) {
    const int64_t bytes = std::min(count, matrix.rows - begin) * RowBytes(matrix);
    if (bytes > 0) ranges_.emplace_back(static_cast<const std::byte*>(Rows(matrix, begin, 0).data), bytes);
  }

  // Returns where the next `bytes` to fetch begin, or null if there are none. They may run past the end of their rows.
  const std::byte* Take(size_t bytes) {
    if (ranges_.empty()) return nullptr;
    const std::span<const std::byte> range = ranges_.back();
    if (range.size() > bytes) {
      ranges_.back() = range.subspan(bytes);
    } else {
      ranges_.pop_back();
    }
    return range.data();
  }

 private:
  absl::InlinedVector<std::span<const std::byte>, 8> ranges_;
};

}  // namespace reprise::kernels::cpu

#endif  // COMMON_KERNELS_CPU_PREFETCHER_H_
