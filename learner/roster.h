#ifndef LEARNER_ROSTER_H_
#define LEARNER_ROSTER_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "learner/actor_hub.h"
#include "reprise/v1/learner.pb.h"

namespace reprise {

// The learner's side of the Join protocol: who is connected, in which role, and how far along. A peer that breaks
// the protocol is dismissed with the reason, and the run goes on. Not thread-safe.
class Roster {
 public:
  struct ActorReport {
    int actor = 0;
    v1::Report report;
  };

  struct News {
    std::vector<ActorReport> reports;
    std::optional<v1::Evaluation> evaluation;
  };

  // Everyone gets `assignment`, with an index of their own and a seed derived from its seed. If `spec` is given, only
  // that environment is accepted.
  Roster(ActorHub& hub, v1::Assignment assignment, std::optional<v1::EnvironmentSpec> spec)
      : hub_(hub), assignment_(std::move(assignment)), spec_(std::move(spec)) {}

  // Handles all that has arrived, waiting up to `timeout` if nothing has.
  News Poll(absl::Duration timeout);

  // Null until a peer has brought an environment that was accepted.
  const v1::EnvironmentSpec* spec() const { return has_environment_ ? &*spec_ : nullptr; }
  // Those whose environment was accepted.
  int actor_count() const { return static_cast<int>(actors_.size()); }
  bool has_actor(int index) const { return actors_.contains(index); }

  // To every actor, and to those that join later.
  void Publish(ParameterSet parameters);
  void GiveTurn(int actor, int rows);
  // For each actor, the items that it was allowed and has not yet reported.
  std::map<int, int64_t> Outstanding() const;
  void Allow(int actor, int64_t more_items);
  void Dismiss(int actor, const absl::Status& reason);

  // Even one that is still starting.
  bool has_evaluator() const;
  bool has_idle_evaluator() const { return !evaluators_.empty() && !evaluating_; }
  // Until the result has arrived, or the evaluator has gone.
  bool is_evaluating() const { return evaluating_.has_value(); }
  // Does nothing without an idle evaluator.
  void Evaluate(const ParameterSet& parameters);

 private:
  // In order of index.
  using Peers = std::map<int, ActorHub::Peer>;

  struct Member {
    v1::Role role = v1::ROLE_UNSPECIFIED;
    int index = 0;
    bool accepted = false;
    int64_t written_items = 0;
    int64_t allowed_items = 0;
  };

  absl::Status Handle(ActorHub::Peer peer, v1::JoinRequest message, News& news);
  absl::Status Greet(ActorHub::Peer peer, v1::Role role);
  absl::Status Accept(ActorHub::Peer peer, Member& member, const v1::EnvironmentSpec& spec);
  void Forget(ActorHub::Peer peer);
  Peers& Accepted(v1::Role role) { return role == v1::ROLE_ACTOR ? actors_ : evaluators_; }

  ActorHub& hub_;
  const v1::Assignment assignment_;
  std::optional<v1::EnvironmentSpec> spec_;
  // Whose spec it is, for messages.
  std::string_view spec_owner_ = "the checkpoint's";
  bool has_environment_ = false;
  std::map<ActorHub::Peer, Member> members_;
  Peers actors_;
  Peers evaluators_;
  // How often each role has been joined.
  std::map<v1::Role, uint64_t> joins_;
  std::optional<ParameterSet> published_;
  std::optional<ActorHub::Peer> evaluating_;
};

}  // namespace reprise

#endif  // LEARNER_ROSTER_H_
