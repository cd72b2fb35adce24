#ifndef COMMON_KERNELS_CPU_STACK_FRAMES_H_
#define COMMON_KERNELS_CPU_STACK_FRAMES_H_

#include "common/kernels/portable/inputs.h"

namespace reprise::kernels::cpu {

// Does what the kernel does, but writes a line of patches at a time, where its own order suits a warp.
void StackByLines(const StackFrames& kernel);

}  // namespace reprise::kernels::cpu

#endif  // COMMON_KERNELS_CPU_STACK_FRAMES_H_
