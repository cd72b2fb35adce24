#ifndef CLI_REPRISE_FIRST_MINIBATCH_H_
#define CLI_REPRISE_FIRST_MINIBATCH_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/kernels/portable/tape_view.h"
#include "common/model/plan.h"
#include "common/spec/tape_layout.h"
#include "reprise/v1/config.pb.h"

namespace reprise::cli {

// What the first step of a run's optimiser learns from: some sequences of a batch.
struct FirstMinibatch {
  struct Sequence {
    int item = 0;
    int first_row = 0;
  };

  // One actor plays with new weights, and the batch goes through a shard in this process.
  static absl::StatusOr<FirstMinibatch> Collect(const v1::RunConfig& config);

  // An index into the columns that have slots.
  int64_t At(const Sequence& sequence, int row, int slot = 0) const {
    return (int64_t{sequence.item} * tape.window + sequence.first_row + row) * tape.agents + slot;
  }
  // The slot must be present.
  int Agent(int64_t at) const;
  // What a sequence's row is there for: "stack", "burn-in", "learn" or "bootstrap".
  std::string_view Use(int row) const;
  bool IsInLoss(int row, int64_t at) const { return Use(row) == "learn" && tape.Acts(at); }

  ModelPlan plan;
  // Of a sequence.
  WindowShape shape;
  std::vector<Sequence> sequences;

  // The whole batch.
  std::shared_ptr<std::byte> memory;
  std::vector<const void*> columns;
  kernels::TapeView tape;
};

}  // namespace reprise::cli

#endif  // CLI_REPRISE_FIRST_MINIBATCH_H_
