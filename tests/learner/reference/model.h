#ifndef TESTS_LEARNER_REFERENCE_MODEL_H_
#define TESTS_LEARNER_REFERENCE_MODEL_H_

#include <ATen/TensorOperators.h>
#include <ATen/core/Tensor.h>

#include <cstdint>
#include <string>
#include <vector>

#include "bench/update/random_batch.h"
#include "common/model/plan.h"

namespace reprise::reference {

// A slot as one network plays it.
struct Seat {
  int network;
  int slot;
  at::Tensor owned;  // [items]: 1 where the slot is that network's, or else 0.
};

// All in float64.
struct Batch {
  Batch(const ModelPlan& plan, const HostBatch& host);

  std::vector<at::Tensor> columns;  // [rows, items, slots, ...], history included. The state has no slots.
  at::Tensor acts, bootstraps;      // [rows, items, slots]
  at::Tensor states;                // [items, slots, state width]
  at::Tensor weights;               // [items]
  std::vector<Seat> seats;
};

// What has a return of its own: each slot, or the team. All are [rows, items, units].
struct Units {
  Units(const v1::RunConfig& config, const Batch& batch, double reward_scale);

  at::Tensor acts, bootstraps, rewards;
};

struct Outputs {
  at::Tensor scores;  // [rows, items, outputs]
  at::Tensor values;  // [rows, items]. Undefined without a value head.
};

// Takes from the plan only its spec, its configuration, its groups of agents and where each name's tensor lies.
class Model {
 public:
  Model(const ModelPlan& plan, at::Tensor values, const Batch& batch);

  // Moves `state`, [items, state width], over `count` rows.
  Outputs Unroll(const Seat& seat, int64_t from, int64_t count, at::Tensor& state) const;
  // The central network's head `name`: [count, items, outputs].
  at::Tensor Central(const std::string& name, int64_t from, int64_t count) const;

  at::Tensor Get(const std::string& name) const;

 private:
  struct Input {
    at::Tensor values;  // [rows, items, elements]
    std::vector<int32_t> categories;
  };

  at::Tensor Linear(const std::string& name, const at::Tensor& x) const;
  at::Tensor Head(const std::string& name, const at::Tensor& x) const;
  at::Tensor Mlp(const std::string& prefix, const std::vector<Input>& inputs) const;
  at::Tensor Pixels(const std::string& prefix, int key, int slot, int64_t from, int64_t count) const;
  at::Tensor Core(const std::string& prefix, const at::Tensor& x, const at::Tensor& first, at::Tensor& state) const;

  const ModelPlan& plan_;
  const at::Tensor values_;
  const Batch& batch_;
};

}  // namespace reprise::reference

#endif  // TESTS_LEARNER_REFERENCE_MODEL_H_
