#include "common/kernels/cuda/linear.h"
#include "common/kernels/cuda/recurrence.cuh"
#include "common/kernels/cuda/scan.h"

namespace reprise::kernels::cuda {
namespace {

// The arrays of the workspace that products over all steps use.
struct Operands {
  Matrix input_gates;
  Matrix recurrent_gradient;
  Matrix previous;
};

Operands OperandsOf(const Scan& scan) {
  return WithType(scan.y.type, [&]<typename T>(T) {
    const Recurrence<T> recurrence(scan);
    const int64_t rows = scan.steps * scan.batch, gate_columns = GateCount(scan.cell) * scan.width;
    return Operands{recurrence.View(recurrence.input_gates, rows, gate_columns),
                    recurrence.View(recurrence.recurrent_gradient, rows, gate_columns),
                    recurrence.View(recurrence.previous, rows, scan.width)};
  });
}

}  // namespace

size_t ScanWorkspaceBytes(const Scan& scan) {
  return WithType(scan.y.type, [&]<typename T>(T) { return Recurrence<T>(scan).workspace_bytes; });
}

void ScanForward(const Scan& scan) {
  Linear(*scan.input, scan.x, /*relu=*/false, OperandsOf(scan).input_gates);
  if (!TryResidentForward(scan)) StepwiseForward(scan);
}

void ScanInputGradient(const Scan& scan, Matrix dy, Matrix dx) {
  if (!TryResidentBackward(scan, dy)) StepwiseBackward(scan, dy);
  LinearInputGradient(*scan.input, OperandsOf(scan).input_gates, dx);
}

void ScanWeightGradients(const Scan& scan, LayerGradient input, LayerGradient recurrent) {
  const Operands operands = OperandsOf(scan);
  LinearWeightGradient(scan.x, operands.input_gates, input);
  LinearWeightGradient(operands.previous, operands.recurrent_gradient, recurrent);
}

}  // namespace reprise::kernels::cuda
