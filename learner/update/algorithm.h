#ifndef LEARNER_UPDATE_ALGORITHM_H_
#define LEARNER_UPDATE_ALGORITHM_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "common/kernels/portable/adam.h"
#include "common/kernels/portable/tape_view.h"
#include "common/model/parameters.h"
#include "common/model/plan.h"
#include "learner/update/optimizer.h"
#include "learner/update/update_result.h"
#include "reprise/v1/config.pb.h"

namespace reprise {

// All of it is on the device.
struct TrainingBatch {
  template <typename T>
  const T* Column(int index) const {
    return index == TapeLayout::kNone ? nullptr : static_cast<const T*>(columns[index]);
  }

  kernels::TapeView tape;               // Every sequence, from its burn-in on.
  std::vector<const void*> columns;     // As in the TapeLayout.
  const float* state = nullptr;         // [items, slots, state width], from before the first step.
  const float* weights = nullptr;       // [items]
  const float* reward_scale = nullptr;  // [1]
};

class Algorithm {
 public:
  virtual ~Algorithm() = default;

  // What an update leaves for the host to read.
  virtual int64_t FigureBytes() const = 0;

  // Learns from a batch, in one or more steps of the optimiser. It must be fit for Backend::Record.
  virtual void Update(const TrainingBatch& batch, kernels::StepState* state, std::byte* figures) = 0;

  // From a copy of `figures` on the host to the result's priorities and figures.
  virtual void Summarize(const std::byte* figures, UpdateResult& result) const = 0;
};

// All of them outlive the algorithm.
struct AlgorithmParts {
  const v1::RunConfig& config;
  const ModelPlan& plan;
  const Device& device;
  Optimizer& optimizer;
};

}  // namespace reprise

#endif  // LEARNER_UPDATE_ALGORITHM_H_
