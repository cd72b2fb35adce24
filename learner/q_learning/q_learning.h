#ifndef LEARNER_Q_LEARNING_Q_LEARNING_H_
#define LEARNER_Q_LEARNING_Q_LEARNING_H_

#include <memory>

#include "learner/update/algorithm.h"

namespace reprise {

// R2D2, DQN, VDN and QMIX. They share kernels::TdLoss, and differ in their defaults and in their Mixer.
std::unique_ptr<Algorithm> MakeQLearning(const AlgorithmParts& parts);

}  // namespace reprise

#endif  // LEARNER_Q_LEARNING_Q_LEARNING_H_
