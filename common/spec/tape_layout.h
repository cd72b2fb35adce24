// The tape that actors write and the learner reads. docs/architecture.md describes it.
#ifndef COMMON_SPEC_TAPE_LAYOUT_H_
#define COMMON_SPEC_TAPE_LAYOUT_H_

#include <cstdint>
#include <limits>
#include <vector>

#include "reprise/v1/config.pb.h"
#include "reprise/v1/tensor.pb.h"

namespace reprise {

// The columns that every row starts with.
enum TapeColumn {
  kLegalColumn,
  kPresentColumn,
  kFirstColumn,
  kStandingColumn,
  kPreviousActionColumn,  // kNoAction on an episode's first row.
  kActionColumn,
  kRewardColumn,       // The reward that followed the action.
  kObservationColumn,  // And onwards, one for each key.
};

// As a choice it is none of the values, and as a quantity it is zero.
inline constexpr int32_t kNoAction = std::numeric_limits<int32_t>::min();

struct TapeLayout {
  static constexpr int kNone = -1;

  static TapeLayout Of(v1::Algorithm algorithm, const v1::EnvironmentSpec& spec);

  // Agents side by side in a row. In a turn-based game each seat has a stream of its own.
  int slots = 1;
  // All but the state have the slots as their first axis.
  std::vector<v1::TensorSpec> columns;
  // For a mixer or a central critic. It follows the observations.
  int state = kNone;
  // Which agent a slot holds, where there are several.
  int agent = kNone;
  // On-policy: the action's log-probability when it was played, and the update count of the weights that played it.
  int log_probability = kNone;
  int version = kNone;
};

// How the tape is cut into items: [ history | burn-in | rows in the loss | rows to bootstrap from ].
struct WindowShape {
  static WindowShape Of(const v1::RunConfig& config);

  // Rows that only complete the first frame stacks.
  int history = 0;
  int burn_in = 0;
  // One, but for DQN, whose returns are never cut short by a window's end.
  int tail = 1;
  // All of them, history too.
  int rows = 2;
  int period = 1;

  int loss_rows() const { return rows - history - burn_in - tail; }
};

// Items in one update.
int BatchItems(const v1::RunConfig& config);

// How an on-policy batch is cut for training.
struct MinibatchShape {
  static MinibatchShape Of(const v1::RunConfig& config);

  int sequence_rows = 0;
  // In the batch, and in a full minibatch.
  int sequences = 0;
  int minibatch_sequences = 0;
};

}  // namespace reprise

#endif  // COMMON_SPEC_TAPE_LAYOUT_H_
