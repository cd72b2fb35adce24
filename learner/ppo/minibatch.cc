#include "learner/ppo/minibatch.h"

#include <cstdint>

#include "common/kernels/portable/row_kernel.h"

namespace reprise {

kernels::TapeView MinibatchCutter::Cut(const Minibatch& minibatch, kernels::TapeView tape) {
  const int count = minibatch.places * (tape.sequences() / tape.items);
  auto* starts = device_.Reuse(starts_, {count}, at::kInt).mutable_data_ptr<int32_t>();
  device_.backend().Run({kernels::PickSequences{
      .order = minibatch.order,
      .state = minibatch.state,
      .first_place = minibatch.first_place,
      .places = minibatch.places,
      .sequence_rows = minibatch.sequence_rows,
      .tape = tape,
      .starts = starts,
      .state_rows = device_.Reuse(state_rows_, {count}, at::kInt).mutable_data_ptr<int32_t>()}});
  tape.starts = starts;
  tape.start_count = count;
  tape.steps = minibatch.sequence_rows;
  return tape;
}

}  // namespace reprise
