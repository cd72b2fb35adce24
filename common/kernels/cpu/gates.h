// The element-wise part of one recurrent step, for rows `begin` to `end` of its matrices.
#ifndef COMMON_KERNELS_CPU_GATES_H_
#define COMMON_KERNELS_CPU_GATES_H_

#include <cstdint>

#include "common/kernels/backend.h"

namespace reprise::kernels::cpu {

// What the backward pass needs from the forward one, in the compute type. These are derivatives, not activations:
// going back is then only multiplication, and a gate near 1 keeps its precision in bf16.
//
// A cell's memory is an LSTM's c or a GRU's h.
struct Slopes {
  // [rows, gates * H]: by each projection of the gates. The backward pass turns them into those projections' gradients.
  // An LSTM's two are one matrix.
  Matrix input, recurrent;
  Matrix forgotten;  // [rows, H]: the share of the old memory that was dropped.
  Matrix output;     // [rows, H]: an LSTM's h by its c.
};

struct ForwardStep {
  Cell cell;
  Matrix input, recurrent;  // [rows, gates * H] in fp32: the projections, with their biases. Used up.
  Matrix state;             // [rows, StateWidth] in fp32, updated in place.
  Matrix y;                 // [rows, H]
  const Slopes* slopes;     // Null unless they are kept.
};

struct BackwardStep {
  Cell cell;
  Slopes slopes;
  Matrix dy;       // [rows, H]
  Matrix dh;       // [rows, H] in fp32: what came back through the next step's recurrent projection.
  Matrix dmemory;  // [rows, H] in fp32: what came back through the memory, updated in place.
};

// Zeroes the rows of `state` that `first` marks, and then copies its h into `h`, in that matrix's type.
void BeginStep(const uint8_t* first, Matrix state, Matrix h);
void GatesForward(const ForwardStep& step, int64_t begin, int64_t end);
void GatesBackward(const BackwardStep& step, int64_t begin, int64_t end);

}  // namespace reprise::kernels::cpu

#endif  // COMMON_KERNELS_CPU_GATES_H_
