#ifndef ACTOR_ACTING_RECORDER_H_
#define ACTOR_ACTING_RECORDER_H_

#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "actor/acting/player.h"
#include "replay_server/client/writer.h"

namespace reprise {

// Turns what a player does into tapes. Only the trained performer's agents are present in them.
//
// For each step, call BeforeChoice between the player's Observe and Choose, and AfterChoice after both.
class Recorder {
 public:
  // All three must outlive the recorder.
  static std::unique_ptr<Recorder> Create(replay::Writer& writer, const Stage& stage, const Player& player);

  virtual ~Recorder() = default;

  virtual absl::Status BeforeChoice(const Timestep& step) = 0;
  // `updates` is that of the weights that chose.
  virtual absl::Status AfterChoice(const Timestep& step, int64_t updates) = 0;

  virtual absl::Status Close() = 0;
  // Items added since the last call.
  virtual int64_t TakeItemCount() = 0;
};

}  // namespace reprise

#endif  // ACTOR_ACTING_RECORDER_H_
