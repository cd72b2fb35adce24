// How the algorithms look at a batch.
#ifndef LEARNER_UPDATE_BATCH_VIEWS_H_
#define LEARNER_UPDATE_BATCH_VIEWS_H_

#include <ATen/core/Tensor.h>

#include "common/kernels/portable/learners.h"
#include "common/model/inputs.h"
#include "learner/update/algorithm.h"

namespace reprise {

// The part of a batch that one network plays: [items, members] sequences.
class NetworkView {
 public:
  NetworkView(const AlgorithmParts& parts, int network);

  int index() const { return index_; }
  int members() const { return members_; }
  const NetworkPlan& plan() const { return plan_.networks[index_]; }
  kernels::ActionSpace space() const;
  kernels::Owners Owners(const TrainingBatch& batch) const;

  kernels::TapeView Tape(const TrainingBatch& batch) const;
  // The sequences' recurrent state from before their first step.
  const float* State(const TrainingBatch& batch);
  // For any sequences and steps of its Tape. Valid until the next call.
  const Inputs& Read(const TrainingBatch& batch, const kernels::TapeView& tape);

 private:
  const ModelPlan& plan_;
  const Device& device_;
  const int index_;
  const int members_;
  at::Tensor choices_, network_of_;
  // Undefined if the network plays every slot.
  at::Tensor starts_, state_rows_;
  at::Tensor state_;
  Inputs inputs_;
};

// The batch as a central network sees it.
class CentralView {
 public:
  explicit CentralView(const AlgorithmParts& parts) : parts_(parts) {}

  // For any sequences and steps of the batch's WholeRows. Valid until the next call.
  const Inputs& Read(const TrainingBatch& batch, const kernels::TapeView& tape);

 private:
  const AlgorithmParts parts_;
  Inputs inputs_;
};

// Each slot, or for a team algorithm each row, over the steps of `tape`.
kernels::Units UnitsOf(const AlgorithmParts& parts, const TrainingBatch& batch, const kernels::TapeView& tape);

// Room for a number for each row and slot of a batch, zeroed.
at::Tensor MakeColumn(const AlgorithmParts& parts, at::ScalarType type = at::kFloat);

inline float* Floats(const at::Tensor& tensor) { return tensor.mutable_data_ptr<float>(); }

}  // namespace reprise

#endif  // LEARNER_UPDATE_BATCH_VIEWS_H_
