#include "actor/acting/evaluating.h"

#include <algorithm>
#include <iostream>

#include "absl/time/clock.h"
#include "common/base/status.h"
#include "common/process/stop_signal.h"

namespace reprise {
namespace {

absl::StatusOr<v1::Evaluation> Score(Evaluator& evaluator, const v1::Assignment& assignment,
                                     absl::Span<const float> parameters, absl::FunctionRef<bool()> give_up) {
  const v1::RunConfig& config = assignment.config();
  if (!assignment.lockstep()) {
    ABSL_ASSIGN_OR_RETURN(v1::Evaluation quick, evaluator.Score(parameters, give_up, config.eval().max_seconds()));
    const bool would_stop = config.stop().has_eval_return() && quick.mean_return() >= config.stop().eval_return();
    if (!would_stop || quick.episodes() == config.eval().episodes()) return quick;
  }
  return evaluator.Score(parameters, give_up);
}

absl::Status Answer(Evaluator& evaluator, LearnerLink& link, const LearnerLink::Parameters& parameters,
                    absl::FunctionRef<bool()> give_up) {
  v1::JoinRequest request;
  ABSL_ASSIGN_OR_RETURN(*request.mutable_evaluation(), Score(evaluator, link.assignment(), parameters.values, give_up));
  *request.mutable_evaluation()->mutable_version() = parameters.version;
  link.Send(request);
  return absl::OkStatus();
}

}  // namespace

absl::Status Evaluate(LearnerLink& link) {
  const v1::RunConfig& config = link.assignment().config();
  if (config.env().name() == "remote") {
    return absl::InvalidArgumentError("a remote run takes no evaluator: its actors evaluate, on their own clients");
  }
  ABSL_ASSIGN_OR_RETURN(Evaluator evaluator, Evaluator::Open(config, link.assignment().seed()));
  link.SendSpec(evaluator.spec());
  while (!StopRequested()) {
    const LearnerLink::Orders orders = link.Take(absl::Milliseconds(100));
    if (orders.end) return *orders.end;
    if (!orders.parameters) continue;
    const absl::Status status =
        Answer(evaluator, link, *orders.parameters, [&] { return StopRequested() || link.has_ended(); });
    if (!absl::IsCancelled(status)) ABSL_RETURN_IF_ERROR(status);
  }
  return absl::OkStatus();
}

bool Lender::MustStop() const { return StopRequested() || actor_link_.has_ended(); }

absl::StatusOr<bool> Lender::Tend(Collector& collector) {
  if (clients_.client_count() == 0) {
    link_.reset();
    return false;
  }
  if (link_ == nullptr && clients_.last_step_time() > resting_until_) ABSL_RETURN_IF_ERROR(Enlist());
  if (link_ == nullptr) return false;
  const LearnerLink::Orders orders = link_->Take(absl::ZeroDuration());
  // A learner that is lost shows on the actor's own stream.
  if (orders.end && absl::IsInvalidArgument(*orders.end)) return *orders.end;
  if (!orders.parameters) return false;
  ABSL_RETURN_IF_ERROR(collector.Close());
  ABSL_RETURN_IF_ERROR(Lend(*orders.parameters));
  return true;
}

absl::Status Lender::Enlist() {
  const v1::Assignment& assignment = actor_link_.assignment();
  if (!evaluator_) {
    ABSL_ASSIGN_OR_RETURN(evaluator_, Evaluator::Borrow(assignment.config(), ~assignment.seed(), clients_));
  }
  ABSL_ASSIGN_OR_RETURN(link_, LearnerLink::Join(learner_address_, v1::ROLE_EVALUATOR, [this] { return MustStop(); }));
  if (link_ != nullptr) link_->SendSpec(evaluator_->spec());
  return absl::OkStatus();
}

absl::Status Lender::Lend(const LearnerLink::Parameters& parameters) {
  const v1::RunConfig& config = actor_link_.assignment().config();
  const absl::Time start = absl::Now();
  const auto are_silent = [&] { return absl::Now() - std::max(start, clients_.last_step_time()) > patience_; };
  const absl::Status status = Answer(*evaluator_, *link_, parameters,
                                     [&] { return MustStop() || clients_.client_count() == 0 || are_silent(); });
  clients_.Restart(config.env().max_episode_steps());
  if (!absl::IsCancelled(status) && !absl::IsUnavailable(status)) return status;
  if (MustStop()) return absl::OkStatus();

  // Leaving frees the learner to ask another actor.
  std::cerr << "An evaluation was given up, because its clients left or stalled\n";
  link_.reset();
  const absl::Time end = std::max(start, clients_.last_step_time());
  resting_until_ = std::max(absl::Now(), start + (end - start) / config.eval().time_share());
  if (are_silent()) patience_ *= 2;
  return absl::OkStatus();
}

}  // namespace reprise
