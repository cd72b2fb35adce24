#ifndef LEARNER_ACTOR_HUB_H_
#define LEARNER_ACTOR_HUB_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "absl/time/time.h"
#include "reprise/v1/learner.pb.h"

namespace reprise {

// One version of the weights. Every stream shares the same bytes.
struct ParameterSet {
  v1::Version version;
  absl::Cord bytes;
  int64_t env_steps = 0;
};

// The transport of LearnerService: it turns each Join stream into events and takes messages for it, and no peer can
// make a call here wait. What the messages mean is up to the Roster. Calls about a peer that has gone do nothing.
class ActorHub {
 public:
  using Peer = int64_t;

  struct Event {
    Peer peer = 0;
    // Nothing if the peer has gone.
    std::optional<v1::JoinRequest> message;
  };

  static absl::StatusOr<std::unique_ptr<ActorHub>> Listen(const std::string& address);
  // Ends every stream with OK.
  virtual ~ActorHub() = default;

  virtual const std::string& address() const = 0;

  // All events since the last call, waiting up to `timeout` for the first.
  virtual std::vector<Event> Take(absl::Duration timeout) = 0;
  // Messages and parameters leave in the order of these calls.
  virtual void Send(Peer peer, v1::JoinResponse message) = 0;
  // Takes the place of the set before it, unless that has begun to leave.
  virtual void Offer(Peer peer, const ParameterSet& parameters) = 0;
  // Ends the peer's stream.
  virtual void Dismiss(Peer peer, const absl::Status& status) = 0;
};

}  // namespace reprise

#endif  // LEARNER_ACTOR_HUB_H_
