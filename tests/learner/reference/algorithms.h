#ifndef TESTS_LEARNER_REFERENCE_ALGORITHMS_H_
#define TESTS_LEARNER_REFERENCE_ALGORITHMS_H_

#include <functional>
#include <vector>

#include "tests/learner/reference/learner.h"
#include "tests/learner/reference/model.h"

namespace reprise::reference {

struct Task {
  const v1::RunConfig& config;
  const ModelPlan& plan;
  const Batch& batch;
  Units units;
  int64_t updates;
  // Views of the learner's sections.
  at::Tensor online, target;
  // One step of the optimiser, on a loss of the online model.
  std::function<void(const std::function<at::Tensor(const Model&)>&)> descend;
};

void LearnActionValues(const Task& task, Result& result);
void LearnPolicy(const Task& task, Result& result);

inline std::vector<double> ToVector(const at::Tensor& tensor) {
  const at::Tensor flat = tensor.detach().contiguous();
  return {flat.const_data_ptr<double>(), flat.const_data_ptr<double>() + flat.numel()};
}

}  // namespace reprise::reference

#endif  // TESTS_LEARNER_REFERENCE_ALGORITHMS_H_
