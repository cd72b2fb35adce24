#ifndef COMMON_KERNELS_CPU_MATRIX_H_
#define COMMON_KERNELS_CPU_MATRIX_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "common/kernels/backend.h"

namespace reprise::kernels::cpu {

inline int64_t RowBytes(const Matrix& matrix) { return matrix.columns * (matrix.type == Type::kFloat ? 4 : 2); }

inline Matrix Rows(const Matrix& matrix, int64_t begin, int64_t count) {
  return {static_cast<std::byte*>(matrix.data) + begin * RowBytes(matrix), matrix.type, count, matrix.columns};
}

inline void Clear(const Matrix& matrix) {
  std::fill_n(static_cast<std::byte*>(matrix.data), matrix.rows * RowBytes(matrix), std::byte{0});
}

}  // namespace reprise::kernels::cpu

#endif  // COMMON_KERNELS_CPU_MATRIX_H_
