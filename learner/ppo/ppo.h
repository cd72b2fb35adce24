#ifndef LEARNER_PPO_PPO_H_
#define LEARNER_PPO_PPO_H_

#include <memory>

#include "learner/update/algorithm.h"

namespace reprise {

// PPO and MAPPO. Their advantages are kernels::EstimateAdvantages, and their loss is in ppo_loss.h.
std::unique_ptr<Algorithm> MakePpo(const AlgorithmParts& parts);

}  // namespace reprise

#endif  // LEARNER_PPO_PPO_H_
