#include "learner/schedule.h"

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/process/stop_signal.h"
#include "common/spec/algorithm.h"
#include "learner/pacing.h"
#include "learner/update/table.h"

namespace reprise {
namespace {

constexpr absl::Duration kPatience = absl::Milliseconds(20);

bool GoesOn(const Trainer& trainer) { return !StopRequested() && trainer.ReachedStop().empty(); }

absl::Status ListenWhile(Trainer& trainer, absl::FunctionRef<bool()> waiting) {
  while (waiting() && GoesOn(trainer)) ABSL_RETURN_IF_ERROR(trainer.Listen(kPatience));
  return absl::OkStatus();
}

absl::Status PlayTurn(Trainer& trainer, Roster& roster, int actor, int rows) {
  const int64_t reports = trainer.report_count();
  roster.GiveTurn(actor, rows);
  ABSL_RETURN_IF_ERROR(
      ListenWhile(trainer, [&] { return trainer.report_count() == reports && roster.has_actor(actor); }));
  if (roster.has_actor(actor) || !GoesOn(trainer)) return absl::OkStatus();
  return absl::AbortedError(absl::StrCat("actor ", actor, " has gone, and a deterministic run needs all of them"));
}

}  // namespace

absl::Status RunFreely(Trainer& trainer) {
  while (GoesOn(trainer)) {
    ABSL_RETURN_IF_ERROR(trainer.Update(kPatience).status());
    ABSL_RETURN_IF_ERROR(trainer.Listen(absl::ZeroDuration()));
  }
  return absl::OkStatus();
}

absl::Status RunOnPolicy(Trainer& trainer, Roster& roster, RolloutQueue& rollouts, const v1::RunConfig& config) {
  const int64_t batch = BatchItems(config);
  const int64_t wanted = config.ppo().max_lag_updates() > 1 ? 2 * batch : batch;
  for (bool starving = false; GoesOn(trainer);) {
    Pace pace{.wanted = starving ? batch : wanted, .portion = config.actor().env_copies(), .starving = starving};
    ABSL_ASSIGN_OR_RETURN(pace.waiting, rollouts.Count(wanted));
    for (const auto& [actor, items] : ShareOut(pace, roster.Outstanding())) roster.Allow(actor, items);
    ABSL_ASSIGN_OR_RETURN(const bool updated, trainer.Update(kPatience));
    starving = !updated;
    // The new weights leave before the allowances that are to be played with them.
    ABSL_RETURN_IF_ERROR(trainer.Settle());
    ABSL_RETURN_IF_ERROR(trainer.Listen(absl::ZeroDuration()));
  }
  return absl::OkStatus();
}

absl::Status CheckLockstep(const v1::RunConfig& config) {
  if (!IsOnPolicy(config.algorithm()) && SamplesPerInsert(config) == 0) {
    return absl::InvalidArgumentError(
        "--deterministic counts updates by replay.ratio, so that must be above 0 and replay.sampling cannot be fifo");
  }
  if (config.env().name() == "remote") {
    return absl::InvalidArgumentError("--deterministic cannot control when remote environments join");
  }
  return absl::OkStatus();
}

absl::Status RunInLockstep(Trainer& trainer, Roster& roster, RolloutQueue* rollouts, const v1::RunConfig& config) {
  const int actors = config.actor().count();
  ABSL_RETURN_IF_ERROR(ListenWhile(trainer, [&] {
    return roster.actor_count() < actors || (config.eval().enabled() && !roster.has_idle_evaluator());
  }));
  const double updates_per_item = SamplesPerInsert(config) / config.learner().batch_items();
  int64_t updates = 0;
  const auto update_is_due = [&]() -> absl::StatusOr<bool> {
    if (rollouts != nullptr) {
      ABSL_ASSIGN_OR_RETURN(const int64_t waiting, rollouts->Count(BatchItems(config)));
      return waiting >= BatchItems(config);
    }
    const int64_t items = trainer.inserted_items() - config.replay().min_items();
    return static_cast<double>(updates + 1) <= static_cast<double>(items) * updates_per_item;
  };
  while (GoesOn(trainer)) {
    for (int actor = 0; actor < actors && GoesOn(trainer); ++actor) {
      ABSL_RETURN_IF_ERROR(PlayTurn(trainer, roster, actor, WindowShape::Of(config).period));
    }
    while (GoesOn(trainer)) {
      ABSL_ASSIGN_OR_RETURN(const bool is_due, update_is_due());
      if (!is_due) break;
      ABSL_ASSIGN_OR_RETURN(const bool updated, trainer.Update(absl::Seconds(1)));
      updates += updated ? 1 : 0;
      ABSL_RETURN_IF_ERROR(trainer.Settle());
      ABSL_RETURN_IF_ERROR(ListenWhile(trainer, [&] { return roster.is_evaluating(); }));
    }
  }
  return absl::OkStatus();
}

}  // namespace reprise
