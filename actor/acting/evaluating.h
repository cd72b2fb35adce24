// The evaluator's side of a learner's stream.
#ifndef ACTOR_ACTING_EVALUATING_H_
#define ACTOR_ACTING_EVALUATING_H_

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "actor/acting/collector.h"
#include "actor/acting/evaluator.h"
#include "actor/acting/learner_link.h"
#include "actor/remote/remote_pool.h"

namespace reprise {

// Scores each set of parameters on environments of its own, until the run is over or the process is asked to stop.
absl::Status Evaluate(LearnerLink& link);

// Makes an actor with remote clients an evaluator too, on a second stream that it keeps only while they play.
class Lender {
 public:
  // `actor_link` and `clients` must outlive it.
  Lender(std::string learner_address, const LearnerLink& actor_link, RemotePool& clients)
      : learner_address_(std::move(learner_address)), actor_link_(actor_link), clients_(clients) {}

  // If an evaluation is asked for: ends the collector's tapes, plays it on the clients, and returns true.
  absl::StatusOr<bool> Tend(Collector& collector);

 private:
  bool MustStop() const;
  absl::Status Enlist();
  absl::Status Lend(const LearnerLink::Parameters& parameters);

  const std::string learner_address_;
  const LearnerLink& actor_link_;
  RemotePool& clients_;
  std::optional<Evaluator> evaluator_;
  std::unique_ptr<LearnerLink> link_;
  // It enlists once a client steps after this.
  absl::Time resting_until_;
  // How long all clients may be silent. It doubles each time that they were, as they may only be slow.
  absl::Duration patience_ = absl::Seconds(30);
};

}  // namespace reprise

#endif  // ACTOR_ACTING_EVALUATING_H_
