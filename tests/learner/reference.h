// The model and R2D2's loss again, in plain LibTorch operations, float64 and naive loops.
#ifndef TESTS_LEARNER_REFERENCE_H_
#define TESTS_LEARNER_REFERENCE_H_

#include <ATen/core/Tensor.h>

#include <cstddef>
#include <vector>

#include "common/model/plan.h"
#include "reprise/v1/config.pb.h"

namespace reprise {

// A batch's columns as [rows, sequences, ...], history included.
struct ReferenceBatch {
  ReferenceBatch(const v1::RunConfig& config, const ModelPlan& plan, std::byte* memory);

  std::vector<at::Tensor> columns;
  at::Tensor state;    // [sequences, state width]
  at::Tensor weights;  // [items]
};

struct ReferenceLoss {
  at::Tensor loss;
  at::Tensor priorities;
};

// [rows after burn-in, sequences, actions], from a flat buffer. No gradient flows into the burn-in.
at::Tensor ReferenceQ(const v1::RunConfig& config, const ModelPlan& plan, const at::Tensor& values,
                      const ReferenceBatch& batch);

ReferenceLoss ReferenceR2d2(const v1::RunConfig& config, const ModelPlan& plan, const at::Tensor& online,
                            const at::Tensor& target, const ReferenceBatch& batch, double reward_scale);

}  // namespace reprise

#endif  // TESTS_LEARNER_REFERENCE_H_
