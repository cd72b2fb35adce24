#ifndef LEARNER_R2D2_R2D2_H_
#define LEARNER_R2D2_R2D2_H_

#include <memory>

#include "learner/update/algorithm.h"

namespace reprise {

// Recurrent replay distributed DQN (Kapturowski et al., 2019). Its loss is kernels::TdLoss.
std::unique_ptr<Algorithm> MakeR2d2(const AlgorithmParts& parts);

}  // namespace reprise

#endif  // LEARNER_R2D2_R2D2_H_
