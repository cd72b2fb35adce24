// The learner again, in plain LibTorch operations, autograd, float64 and naive loops. This header is free of LibTorch.
#ifndef TESTS_LEARNER_REFERENCE_LEARNER_H_
#define TESTS_LEARNER_REFERENCE_LEARNER_H_

#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include "bench/update/random_batch.h"
#include "common/checkpoint/training_state.h"
#include "common/model/plan.h"
#include "reprise/v1/config.pb.h"

namespace reprise::reference {

// As in UpdateResult.
struct Result {
  std::vector<double> priorities;
  std::map<std::string_view, double> figures;
};

struct Learner {
  // `start` has all its sections.
  Learner(const v1::RunConfig& config, const ModelPlan& plan, const TrainingState& start);

  Result Update(const HostBatch& batch, double reward_scale = 1);

  // For one slot of a game that is not turn-based, from the burn-in on: [rows, items, the action head's outputs and
  // then the value head's].
  std::vector<double> Outputs(const HostBatch& batch, int slot);

  const v1::RunConfig& config;
  const ModelPlan& plan;
  std::vector<double> sections;
  int64_t updates;
  int64_t steps;
};

}  // namespace reprise::reference

#endif  // TESTS_LEARNER_REFERENCE_LEARNER_H_
