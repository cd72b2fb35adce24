// The tape that actors write and the learner reads. docs/architecture.md describes it.
#ifndef COMMON_SPEC_TAPE_LAYOUT_H_
#define COMMON_SPEC_TAPE_LAYOUT_H_

#include <vector>

#include "reprise/v1/config.pb.h"
#include "reprise/v1/tensor.pb.h"

namespace reprise {

// A row's columns, in order. Each has the agent axis first.
enum TapeColumn {
  kLegalColumn,
  kPresentColumn,
  kFirstColumn,
  kStandingColumn,
  kPreviousActionColumn,  // -1 on an episode's first row.
  kActionColumn,
  kRewardColumn,       // The reward that followed the action.
  kObservationColumn,  // And onwards, one for each key.
};

std::vector<v1::TensorSpec> TapeColumns(const v1::EnvironmentSpec& spec);

// How the tape is cut into items: [ history | burn-in | rows in the loss | one row to bootstrap from ].
struct WindowShape {
  static WindowShape Of(const v1::RunConfig& config);

  // Rows that only complete the first frame stacks.
  int history = 0;
  int burn_in = 0;
  // All of them, history too.
  int rows = 2;
  int period = 1;

  int loss_rows() const { return rows - history - burn_in - 1; }
};

}  // namespace reprise

#endif  // COMMON_SPEC_TAPE_LAYOUT_H_
