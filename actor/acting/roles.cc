#include "actor/acting/roles.h"

#include <limits>
#include <memory>
#include <optional>
#include <utility>

#include "actor/acting/collector.h"
#include "actor/acting/evaluating.h"
#include "actor/acting/learner_link.h"
#include "actor/open_environments.h"
#include "actor/remote/remote_pool.h"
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

class Actor {
 public:
  // `clients` is the stage's pool if that is remote, and `lender` is there if they also evaluate.
  Actor(LearnerLink& link, Stage& stage, RemotePool* clients = nullptr, Lender* lender = nullptr)
      : link_(link),
        assignment_(link.assignment()),
        stage_(stage),
        clients_(clients),
        lender_(lender),
        allowed_items_(IsOnPolicy(stage.config.algorithm()) ? 0 : std::numeric_limits<int64_t>::max()) {}

  absl::Status Run() {
    link_.SendSpec(stage_.plan().spec);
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
      ABSL_ASSIGN_OR_RETURN(const bool lent, Lend());
      // The tapes that were cut may have used up the allowance.
      if (lent && collector_->total_items() >= allowed_items_) ABSL_RETURN_IF_ERROR(FlushAndReport());
    }
    if (!collector_) return absl::OkStatus();
    ABSL_RETURN_IF_ERROR(collector_->Close());
    writer_->Flush(kLastFlush).IgnoreError();  // The limiter may never admit them, and the shards may be going too.
    if (!assignment_.lockstep()) Report();
    return absl::OkStatus();
  }

  bool was_accepted() const { return collector_ != nullptr; }

 private:
  absl::StatusOr<bool> Lend() {
    if (lender_ == nullptr || collector_ == nullptr || MustStop()) return false;
    return lender_->Tend(*collector_);
  }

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
      if (clients_ != nullptr) clients_->AdmitFirst();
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
      ABSL_RETURN_IF_ERROR(Lend().status());  // At the end of a run, the learner reads no more but wants a score.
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
  RemotePool* const clients_;
  Lender* const lender_;
  // Both exist from the first parameters on.
  std::unique_ptr<replay::Writer> writer_;
  std::unique_ptr<Collector> collector_;
  int64_t allowed_items_;
  double waited_seconds_ = 0;
  double next_report_time_ = 0;
  int64_t reported_steps_ = 0;
};

absl::StatusOr<std::unique_ptr<Stage>> StageFor(RemotePool& clients, const PoolOptions& options,
                                                const v1::RunConfig& config) {
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<EnvironmentPool> pool, clients.Share());
  return Stage::Create(std::move(pool), options, config);
}

// A first client whose spec does not suit the model or the learner is refused, and the actor waits for another.
absl::Status ActForClients(std::unique_ptr<LearnerLink> link, const std::string& learner_address,
                           const std::string& listen_address) {
  const PoolOptions options = Collector::Environments(link->assignment(), listen_address);
  ABSL_RETURN_IF_ERROR(CheckEnvConfig(options.env));
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<RemotePool> clients,
                        RemotePool::Listen(options, link->assignment().index()));
  while (link != nullptr) {
    ABSL_RETURN_IF_ERROR(clients->AwaitFirst());
    const v1::RunConfig& config = link->assignment().config();
    const absl::StatusOr<std::unique_ptr<Stage>> stage = StageFor(*clients, options, config);
    if (absl::IsInvalidArgument(stage.status())) {
      clients->RefuseFirst(stage.status());
      continue;
    }
    ABSL_RETURN_IF_ERROR(stage.status());
    {
      Lender lender(learner_address, *link, *clients);
      Actor actor(*link, **stage, clients.get(), config.eval().enabled() ? &lender : nullptr);
      const absl::Status status = actor.Run();
      if (actor.was_accepted() || !absl::IsFailedPrecondition(status) || !link->has_ended()) return status;
      clients->RefuseFirst(status);
    }
    ABSL_ASSIGN_OR_RETURN(link, LearnerLink::Join(learner_address, v1::ROLE_ACTOR));
  }
  return absl::OkStatus();
}

absl::Status Act(std::unique_ptr<LearnerLink> link, const std::string& learner_address,
                 const std::string& listen_address) {
  if (link->assignment().config().env().name() == "remote")
    return ActForClients(std::move(link), learner_address, listen_address);
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<Stage> stage, Collector::OpenStage(link->assignment(), listen_address));
  return Actor(*link, *stage).Run();
}

absl::Status RunRole(const std::string& address, v1::Role role,
                     absl::FunctionRef<absl::Status(std::unique_ptr<LearnerLink>)> play) {
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<LearnerLink> link, LearnerLink::Join(address, role));
  const absl::Status status = link == nullptr ? absl::OkStatus() : play(std::move(link));
  return absl::IsCancelled(status) && StopRequested() ? absl::OkStatus() : status;
}

}  // namespace

absl::Status RunActor(const std::string& learner_address, const std::string& listen_address) {
  return RunRole(learner_address, v1::ROLE_ACTOR, [&](std::unique_ptr<LearnerLink> link) {
    return Act(std::move(link), learner_address, listen_address);
  });
}

absl::Status RunEvaluator(const std::string& learner_address) {
  return RunRole(learner_address, v1::ROLE_EVALUATOR,
                 [](std::unique_ptr<LearnerLink> link) { return Evaluate(*link); });
}

}  // namespace reprise
