#include "actor/acting/roles.h"

#include <limits>
#include <memory>
#include <optional>
#include <utility>

#include "actor/acting/collector.h"
#include "actor/acting/evaluator.h"
#include "actor/acting/learner_link.h"
#include "common/base/clock.h"
#include "common/base/status.h"
#include "common/process/stop_signal.h"
#include "common/spec/algorithm.h"

namespace reprise {
namespace {

constexpr absl::Duration kPatience = absl::Milliseconds(20);
constexpr double kReportSeconds = 0.05;
// How long an actor that is asked to stop waits for replay to take its last rows.
constexpr absl::Duration kLastFlush = absl::Milliseconds(500);

void SendSpec(LearnerLink& link, const v1::EnvironmentSpec& spec) {
  v1::JoinRequest request;
  *request.mutable_spec() = spec;
  link.Send(request);
}

class Actor {
 public:
  Actor(LearnerLink& link, Stage& stage)
      : link_(link),
        assignment_(link.assignment()),
        stage_(stage),
        allowed_items_(IsOnPolicy(stage.config.algorithm()) ? 0 : std::numeric_limits<int64_t>::max()) {}

  absl::Status Run() {
    SendSpec(link_, stage_.plan().spec);
    while (!StopRequested()) {
      const bool is_free = collector_ && !assignment_.lockstep() && collector_->total_items() < allowed_items_;
      LearnerLink::Orders orders = is_free ? link_.Take(absl::ZeroDuration()) : AwaitOrders();
      if (orders.end) return *orders.end;
      if (orders.parameters) ABSL_RETURN_IF_ERROR(Adopt(*orders.parameters));
      if (orders.allowance) allowed_items_ = orders.allowance->total_items();
      if (is_free) {
        ABSL_RETURN_IF_ERROR(StepFreely());
      } else if (orders.turn && collector_) {
        ABSL_RETURN_IF_ERROR(PlayTurn(orders.turn->rows()));
      }
    }
    if (!collector_) return absl::OkStatus();
    ABSL_RETURN_IF_ERROR(collector_->Close());
    writer_->Flush(kLastFlush).IgnoreError();  // The limiter may never admit them, and the shards may be going too.
    if (!assignment_.lockstep()) Report();
    return absl::OkStatus();
  }

 private:
  LearnerLink::Orders AwaitOrders() {
    const double before = SteadySeconds();
    LearnerLink::Orders orders = link_.Take(kPatience);
    if (collector_) waited_seconds_ += SteadySeconds() - before;
    return orders;
  }

  absl::Status Adopt(const LearnerLink::Parameters& parameters) {
    if (!collector_) {
      ABSL_ASSIGN_OR_RETURN(writer_, Collector::OpenWriter(assignment_));
      collector_ = std::make_unique<Collector>(assignment_, stage_, *writer_);
    }
    return collector_->Adopt(parameters.values, parameters.version, parameters.env_steps);
  }

  absl::Status StepFreely() {
    const double before = SteadySeconds();
    // Reports come quickly at first, so that normalisation is in place when learning starts.
    if (before >= next_report_time_ || collector_->unreported_steps() > reported_steps_) Report();
    absl::Status room = writer_->WaitForRoom(absl::ZeroDuration());
    if (absl::IsDeadlineExceeded(room)) {
      room = writer_->WaitForRoom(kPatience);
      waited_seconds_ += SteadySeconds() - before;
      // Newer parameters may have come meanwhile.
      return absl::IsDeadlineExceeded(room) ? absl::OkStatus() : room;
    }
    ABSL_RETURN_IF_ERROR(room);
    ABSL_RETURN_IF_ERROR(collector_->Step(kPatience).status());
    return collector_->total_items() < allowed_items_ ? absl::OkStatus() : FlushAndReport();
  }

  absl::Status PlayTurn(int rows) {
    const int groups = stage_.pool->group_count();
    for (int64_t step = 0; step < int64_t{rows} * groups && !MustStop();) {
      ABSL_ASSIGN_OR_RETURN(const bool stepped, collector_->Step(kPatience, static_cast<int>(step % groups)));
      step += stepped ? 1 : 0;
    }
    return FlushAndReport();
  }

  absl::Status FlushAndReport() {
    absl::Status flushed;
    while (absl::IsDeadlineExceeded(flushed = writer_->Flush(kPatience))) {
      if (MustStop()) return absl::OkStatus();
    }
    if (flushed.ok() && !MustStop()) Report();
    return flushed;
  }

  bool MustStop() const { return StopRequested() || link_.has_ended(); }

  void Report() {
    v1::JoinRequest request;
    v1::Report& report = *request.mutable_report() = collector_->TakeReport();
    report.set_waited_seconds(std::exchange(waited_seconds_, 0));
    link_.Send(request);
    reported_steps_ += report.env_steps();
    next_report_time_ = SteadySeconds() + kReportSeconds;
  }

  LearnerLink& link_;
  const v1::Assignment& assignment_;
  Stage& stage_;
  // Both exist from the first parameters on.
  std::unique_ptr<replay::Writer> writer_;
  std::unique_ptr<Collector> collector_;
  int64_t allowed_items_;
  double waited_seconds_ = 0;
  double next_report_time_ = 0;
  int64_t reported_steps_ = 0;
};

absl::Status Act(LearnerLink& link, const std::string& listen_address) {
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<Stage> stage, Collector::OpenStage(link.assignment(), listen_address));
  return Actor(link, *stage).Run();
}

absl::StatusOr<v1::Evaluation> Score(Evaluator& evaluator, const LearnerLink& link,
                                     absl::Span<const float> parameters) {
  const v1::RunConfig& config = link.assignment().config();
  const auto give_up = [&] { return StopRequested() || link.has_ended(); };
  if (!link.assignment().lockstep()) {
    ABSL_ASSIGN_OR_RETURN(v1::Evaluation quick, evaluator.Score(parameters, give_up, config.eval().max_seconds()));
    const bool would_stop = config.stop().has_eval_return() && quick.mean_return() >= config.stop().eval_return();
    if (!would_stop || quick.episodes() == config.eval().episodes()) return quick;
  }
  return evaluator.Score(parameters, give_up);
}

absl::Status Evaluate(LearnerLink& link) {
  ABSL_ASSIGN_OR_RETURN(Evaluator evaluator, Evaluator::Open(link.assignment().config(), link.assignment().seed()));
  SendSpec(link, evaluator.spec());
  while (!StopRequested()) {
    const LearnerLink::Orders orders = link.Take(absl::Milliseconds(100));
    if (orders.end) return *orders.end;
    if (!orders.parameters) continue;
    absl::StatusOr<v1::Evaluation> evaluation = Score(evaluator, link, orders.parameters->values);
    if (absl::IsCancelled(evaluation.status())) continue;
    v1::JoinRequest request;
    ABSL_ASSIGN_OR_RETURN(*request.mutable_evaluation(), std::move(evaluation));
    *request.mutable_evaluation()->mutable_version() = orders.parameters->version;
    link.Send(request);
  }
  return absl::OkStatus();
}

absl::Status RunRole(const std::string& address, v1::Role role, absl::FunctionRef<absl::Status(LearnerLink&)> play) {
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<LearnerLink> link, LearnerLink::Join(address, role));
  const absl::Status status = link == nullptr ? absl::OkStatus() : play(*link);
  return absl::IsCancelled(status) && StopRequested() ? absl::OkStatus() : status;
}

}  // namespace

absl::Status RunActor(const std::string& learner_address, const std::string& listen_address) {
  return RunRole(learner_address, v1::ROLE_ACTOR, [&](LearnerLink& link) { return Act(link, listen_address); });
}

absl::Status RunEvaluator(const std::string& learner_address) {
  return RunRole(learner_address, v1::ROLE_EVALUATOR, Evaluate);
}

}  // namespace reprise
