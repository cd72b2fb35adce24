#include "learner/roster.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "common/base/seed.h"
#include "common/base/status.h"
#include "common/spec/spec.h"
#include "learner/check_results.h"

namespace reprise {

Roster::News Roster::Poll(absl::Duration timeout) {
  News news;
  for (ActorHub::Event& event : hub_.Take(timeout)) {
    if (!event.message) {
      Forget(event.peer);
    } else if (const absl::Status status = Handle(event.peer, *std::move(event.message), news); !status.ok()) {
      hub_.Dismiss(event.peer, status);
      Forget(event.peer);
    }
  }
  return news;
}

absl::Status Roster::Handle(ActorHub::Peer peer, v1::JoinRequest message, News& news) {
  const auto found = members_.find(peer);
  if (found == members_.end()) {
    return message.has_hello() ? Greet(peer, message.hello().role())
                               : absl::InvalidArgumentError("the first message must be a hello");
  }
  Member& member = found->second;
  if (!member.accepted) {
    return message.has_spec() ? Accept(peer, member, message.spec())
                              : absl::InvalidArgumentError("the second message must be the environment's spec");
  }
  if (message.has_report() && member.role == v1::ROLE_ACTOR && published_) {
    ABSL_RETURN_IF_ERROR(CheckReport(message.report(), *spec_));
    member.written_items += message.report().items();
    news.reports.push_back({member.index, std::move(*message.mutable_report())});
  } else if (message.has_evaluation() && evaluating_ == peer) {
    ABSL_RETURN_IF_ERROR(CheckEvaluation(message.evaluation(), *spec_));
    news.evaluation = std::move(*message.mutable_evaluation());
    evaluating_.reset();
  } else {
    return absl::InvalidArgumentError("only parameters are answered: by an actor's reports, or by one evaluation");
  }
  return absl::OkStatus();
}

absl::Status Roster::Greet(ActorHub::Peer peer, v1::Role role) {
  if (role != v1::ROLE_ACTOR && role != v1::ROLE_EVALUATOR) return absl::InvalidArgumentError("a hello needs a role");
  if (role == v1::ROLE_EVALUATOR && !assignment_.config().eval().enabled()) {
    return absl::FailedPreconditionError("this run takes no evaluator: eval.enabled is false");
  }
  std::set<int> taken;
  for (const auto& [other, member] : members_) {
    if (member.role == role) taken.insert(member.index);
  }
  int index = 0;
  while (taken.contains(index)) ++index;
  members_[peer] = {.role = role, .index = index};

  v1::JoinResponse response;
  v1::Assignment& assignment = *response.mutable_assignment() = assignment_;
  assignment.set_index(index);
  assignment.set_seed(DeriveSeed(DeriveSeed(assignment_.seed(), role), joins_[role]++));
  hub_.Send(peer, std::move(response));
  return absl::OkStatus();
}

absl::Status Roster::Accept(ActorHub::Peer peer, Member& member, const v1::EnvironmentSpec& spec) {
  ABSL_RETURN_IF_ERROR(Validate(spec));
  if (!spec_) spec_owner_ = member.role == v1::ROLE_ACTOR ? "the first actor's" : "the evaluator's (see eval.args)";
  ABSL_RETURN_IF_ERROR(
      WithContext(ExpectSameSpec(spec_.value_or(spec), spec), absl::StrCat("the spaces differ from ", spec_owner_)));
  spec_ = spec;
  has_environment_ = true;
  member.accepted = true;
  Accepted(member.role)[member.index] = peer;
  if (member.role == v1::ROLE_ACTOR && published_) hub_.Offer(peer, *published_);
  return absl::OkStatus();
}

void Roster::Forget(ActorHub::Peer peer) {
  if (evaluating_ == peer) evaluating_.reset();
  if (const auto node = members_.extract(peer)) Accepted(node.mapped().role).erase(node.mapped().index);
}

void Roster::Publish(ParameterSet parameters) {
  published_ = std::move(parameters);
  for (const auto& [index, peer] : actors_) hub_.Offer(peer, *published_);
}

void Roster::GiveTurn(int actor, int rows) {
  v1::JoinResponse response;
  response.mutable_turn()->set_rows(rows);
  if (has_actor(actor)) hub_.Send(actors_[actor], std::move(response));
}

std::map<int, int64_t> Roster::Outstanding() const {
  std::map<int, int64_t> outstanding;
  for (const auto& [index, peer] : actors_) {
    const Member& member = members_.at(peer);
    outstanding[index] = std::max<int64_t>(member.allowed_items - member.written_items, 0);
  }
  return outstanding;
}

void Roster::Allow(int actor, int64_t more_items) {
  Member& member = members_.at(actors_.at(actor));
  member.allowed_items = std::max(member.allowed_items, member.written_items) + more_items;
  v1::JoinResponse response;
  response.mutable_allowance()->set_total_items(member.allowed_items);
  hub_.Send(actors_[actor], std::move(response));
}

void Roster::Dismiss(int actor, const absl::Status& reason) {
  if (!has_actor(actor)) return;
  const ActorHub::Peer peer = actors_[actor];
  hub_.Dismiss(peer, reason);
  Forget(peer);
}

bool Roster::has_evaluator() const {
  return std::ranges::any_of(members_, [](const auto& entry) { return entry.second.role == v1::ROLE_EVALUATOR; });
}

void Roster::Evaluate(const ParameterSet& parameters) {
  if (!has_idle_evaluator()) return;
  evaluating_ = evaluators_.begin()->second;
  hub_.Offer(*evaluating_, parameters);
}

}  // namespace reprise
