#ifndef ACTOR_ACTING_LEARNER_LINK_H_
#define ACTOR_ACTING_LEARNER_LINK_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/process/stop_signal.h"
#include "reprise/v1/learner.pb.h"

namespace reprise {

// An actor's or evaluator's Join stream. A thread of its own receives, and keeps only the newest parameters.
// Not thread-safe.
class LearnerLink {
 public:
  struct Parameters {
    v1::Version version;
    std::vector<float> values;
    int64_t env_steps = 0;
  };

  // All that has arrived since the last Take.
  struct Orders {
    std::optional<Parameters> parameters;
    std::optional<v1::Turn> turn;
    std::optional<v1::Allowance> allowance;
    // OK if the run is over. Otherwise the learner refused this peer, or was lost.
    std::optional<absl::Status> end;
  };

  // Waits for the learner to come up. Null if its run is over, or if `give_up` is true first.
  static absl::StatusOr<std::unique_ptr<LearnerLink>> Join(const std::string& address, v1::Role role,
                                                           absl::FunctionRef<bool()> give_up = StopRequested);
  virtual ~LearnerLink() = default;

  virtual const v1::Assignment& assignment() const = 0;
  // A failure shows as the end of the stream.
  virtual void Send(const v1::JoinRequest& message) = 0;
  void SendSpec(const v1::EnvironmentSpec& spec);
  // Waits up to `timeout` for any order. Cheap enough to call at every step.
  virtual Orders Take(absl::Duration timeout) = 0;
  // Whether Take would return an `end`.
  virtual bool has_ended() const = 0;
};

}  // namespace reprise

#endif  // ACTOR_ACTING_LEARNER_LINK_H_
