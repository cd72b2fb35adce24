// The part of a scan that goes step by step: all but the input layer and the weights' gradients.
#ifndef COMMON_KERNELS_CUDA_RECURRENCE_CUH_
#define COMMON_KERNELS_CUDA_RECURRENCE_CUH_

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "common/kernels/backend.h"
#include "common/kernels/cuda/cell.cuh"
#include "common/kernels/cuda/primitives.cuh"

namespace reprise::kernels::cuda {

// A scan with its workspace laid out. Every implementation uses this one layout, so each pass chooses its own.
template <typename T>
struct Recurrence : Scan {
  explicit Recurrence(const Scan& scan) : Scan(scan) {
    const int64_t gates = GateCount(cell), step_units = batch * width, units = steps * step_units;
    Place(input_gates, gates * units);
    recurrent_gradient = input_gates;
    if (keep && cell == Cell::kGru) Place(recurrent_gradient, gates * units);
    Place(previous, keep ? units : step_units);
    Place(carries, keep ? units : step_units);
    Place(kept, keep ? kKeptCount * units : 0);
    Place(step_sums, gates * step_units);
  }

  Matrix View(T* data, int64_t rows, int64_t columns) const { return {data, y.type, rows, columns}; }

  // Where a unit's h and carry are in `state` and `final_state`.
  __device__ int64_t StateIndex(int64_t row, int64_t unit) const { return row * StateWidth(cell, width) + unit; }
  __device__ int64_t CarryIndex(int64_t row, int64_t unit) const { return StateIndex(row + 1, unit) - width; }

  size_t workspace_bytes = 0;
  // [T, B, gates, H]: the input layer's result, which the backward pass replaces with its gradient.
  T* input_gates;
  // [T, B, gates, H]: the gradient of the recurrent layer's result. In an LSTM the two gradients are one.
  T* recurrent_gradient;
  // [T, B, H], or one step's without `keep`: the h and the carry that go into each step, after any reset.
  T* previous;
  float* carries;
  T* kept;           // [T, B, H, kKeptCount]
  float* step_sums;  // [B, gates, H], for the stepwise implementation.

 private:
  template <typename Element>
  void Place(Element*& array, int64_t count) {
    constexpr int kAlignment = 256;
    // There is no workspace yet when only its size is wanted.
    array = workspace == nullptr ? nullptr : reinterpret_cast<Element*>(workspace + workspace_bytes);
    workspace_bytes += DivideUp(count * sizeof(Element), kAlignment) * kAlignment;
  }
};

// Calls `function` with the cell as a compile-time constant.
template <typename Function>
auto WithCell(Cell cell, Function function) {
  return cell == Cell::kLstm ? function(std::integral_constant<Cell, Cell::kLstm>())
                             : function(std::integral_constant<Cell, Cell::kGru>());
}

// Forward passes go from `input_gates` to `y`, and backward ones from y's gradient to those of both layers' results.

// Two kernels a step, for any scan on any GPU.
void StepwiseForward(const Scan& scan);
void StepwiseBackward(const Scan& scan, Matrix dy);

// One kernel for all steps. They return false, having done nothing, if the scan or the GPU does not suit it.
bool TryResidentForward(const Scan& scan);
bool TryResidentBackward(const Scan& scan, Matrix dy);

}  // namespace reprise::kernels::cuda

#endif  // COMMON_KERNELS_CUDA_RECURRENCE_CUH_
