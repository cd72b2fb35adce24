// The general recurrence: for each step, a product and then a kernel with a thread for each unit of each sequence.
#include "common/kernels/cuda/linear.h"
#include "common/kernels/cuda/recurrence.cuh"

namespace reprise::kernels::cuda {
namespace {

struct Unit {
  __device__ explicit Unit(const Scan& scan)
      : index(ElementIndex()), row(index / scan.width), column(index % scan.width) {}

  int64_t index;  // In [B, H].
  int64_t row;
  int64_t column;
};

// Where a step's `previous` and `carries` begin.
__host__ __device__ int64_t StateOffset(const Scan& scan, int64_t step) {
  return scan.keep ? step * scan.batch * scan.width : 0;
}

template <typename T>
__device__ void Enter(const Recurrence<T>& scan, int64_t step, const Unit& unit, float h, float carry) {
  const bool reset = scan.first[step * scan.batch + unit.row];
  scan.previous[StateOffset(scan, step) + unit.index] = reset ? 0 : h;
  scan.carries[StateOffset(scan, step) + unit.index] = reset ? 0 : carry;
}

template <typename T>
__global__ void Begin(Recurrence<T> scan) {
  const Unit unit(scan);
  if (unit.row >= scan.batch) return;
  Enter(scan, 0, unit, scan.state[scan.StateIndex(unit.row, unit.column)],
        scan.state[scan.CarryIndex(unit.row, unit.column)]);
}

// `step_sums` holds the recurrent layer's result.
template <typename T, Cell kCell>
__global__ void StepForward(Recurrence<T> scan, int64_t step) {
  constexpr int kGates = GateCount(kCell);
  const Unit unit(scan);
  if (unit.row >= scan.batch) return;
  const int64_t step_begin = step * scan.batch * scan.width, index = step_begin + unit.index;
  Gates<kCell> gates;
#pragma unroll
  for (int gate = 0; gate < kGates; ++gate) {
    const int64_t in_step = (unit.row * kGates + gate) * scan.width + unit.column;
    gates.input[gate] = scan.input_gates[step_begin * kGates + in_step];
    gates.recurrent[gate] = scan.step_sums[in_step];
  }
  const UnitStep result = UnitForward<T>(gates, scan.carries[StateOffset(scan, step) + unit.index]);
  static_cast<T*>(scan.y.data)[index] = result.h;
  if (scan.keep) {
#pragma unroll
    for (int i = 0; i < kKeptCount; ++i) scan.kept[index * kKeptCount + i] = result.kept[i];
  }
  if (step + 1 < scan.steps) return Enter(scan, step + 1, unit, result.h, result.carry);
  scan.final_state[scan.StateIndex(unit.row, unit.column)] = result.h;
  scan.final_state[scan.CarryIndex(unit.row, unit.column)] = result.carry;
}

// `step_sums` holds what comes back from the following step: h's gradient [B, H], then the carry's.
template <typename T, Cell kCell>
__global__ void StepBackward(Recurrence<T> scan, int64_t step, const T* dy) {
  constexpr int kGates = GateCount(kCell);
  const Unit unit(scan);
  if (unit.row >= scan.batch) return;
  const int64_t step_units = scan.batch * scan.width, index = step * step_units + unit.index;
  const bool continues = step + 1 < scan.steps && !scan.first[(step + 1) * scan.batch + unit.row];
  const float dh = static_cast<float>(dy[index]) + (continues ? scan.step_sums[unit.index] : 0);
  float carry_gradient = continues ? scan.step_sums[step_units + unit.index] : 0;
  float kept[kKeptCount];
#pragma unroll
  for (int i = 0; i < kKeptCount; ++i) kept[i] = scan.kept[index * kKeptCount + i];

  const Gates<kCell> gradient = UnitBackward<T, kCell>(kept, scan.carries[index], dh, carry_gradient);
  scan.step_sums[step_units + unit.index] = carry_gradient;
#pragma unroll
  for (int gate = 0; gate < kGates; ++gate) {
    const int64_t at = ((step * scan.batch + unit.row) * kGates + gate) * scan.width + unit.column;
    scan.input_gates[at] = gradient.input[gate];
    if constexpr (kCell == Cell::kGru) scan.recurrent_gradient[at] = gradient.recurrent[gate];
  }
}

template <typename T, Cell kCell>
void Forward(const Recurrence<T>& scan) {
  const int64_t units = scan.batch * scan.width;
  const Matrix sums{scan.step_sums, Type::kFloat, scan.batch, GateCount(kCell) * scan.width};
  LaunchElements(Begin<T>, units, scan);
  for (int64_t step = 0; step < scan.steps; ++step) {
    const Matrix previous = scan.View(scan.previous + StateOffset(scan, step), scan.batch, scan.width);
    Linear(*scan.recurrent, previous, /*relu=*/false, sums);
    LaunchElements(StepForward<T, kCell>, units, scan, step);
  }
}

template <typename T, Cell kCell>
void Backward(const Recurrence<T>& scan, const T* dy) {
  const int64_t gate_columns = GateCount(kCell) * scan.width;
  const Matrix dh{scan.step_sums, Type::kFloat, scan.batch, scan.width};
  for (int64_t step = scan.steps - 1; step >= 0; --step) {
    LaunchElements(StepBackward<T, kCell>, scan.batch * scan.width, scan, step, dy);
    T* gradient = scan.recurrent_gradient + step * scan.batch * gate_columns;
    if (step > 0) LinearInputGradient(*scan.recurrent, scan.View(gradient, scan.batch, gate_columns), dh);
  }
}

}  // namespace

void StepwiseForward(const Scan& scan) {
  WithType(scan.y.type, [&]<typename T>(T) {
    WithCell(scan.cell, [&](auto cell) { Forward<T, decltype(cell)::value>(Recurrence<T>(scan)); });
  });
}

void StepwiseBackward(const Scan& scan, Matrix dy) {
  WithType(scan.y.type, [&]<typename T>(T) {
    WithCell(scan.cell, [&](auto cell) {
      Backward<T, decltype(cell)::value>(Recurrence<T>(scan), static_cast<const T*>(dy.data));
    });
  });
}

}  // namespace reprise::kernels::cuda
