#include "learner/trainer.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/base/clock.h"
#include "common/base/status.h"
#include "common/metrics/learning_curve.h"
#include "common/model/moments.h"
#include "common/process/stop_signal.h"
#include "common/spec/algorithm.h"

namespace reprise {
namespace {

constexpr int kMaxNonFiniteInARow = 10;
constexpr double kLongEvaluationSeconds = 5;
constexpr double kLeastDrawingPeriod = 10;
constexpr double kDrawingTimeShare = 0.002;
// A run may be over before its evaluator has even connected.
constexpr double kEvaluatorStartSeconds = 2;

absl::StatusOr<ParameterSet> Share(const std::shared_ptr<const Snapshot>& snapshot, int64_t size,
                                   const v1::CheckpointInfo& info) {
  ABSL_ASSIGN_OR_RETURN(const absl::Span<const float> sections, snapshot->Sections());
  const std::string_view bytes(reinterpret_cast<const char*>(sections.data()), size * sizeof(float));
  return ParameterSet{.version = info.version(),
                      .bytes = absl::MakeCordFromExternal(bytes, [snapshot] {}),
                      .env_steps = info.env_steps()};
}

}  // namespace

Trainer::Trainer(const TrainerParts& parts, v1::CheckpointInfo start, std::optional<double> best_return, double started,
                 bool lockstep)
    : parts_(parts),
      lockstep_(lockstep),
      zero_time_(started - start.seconds()),
      info_(std::move(start)),
      collected_(info_.version().updates()),
      first_update_(collected_),
      best_return_(best_return),
      checkpoints_(parts.plan, [this] { RedrawCurve(); }) {}

// So that a run that is killed has one too. It reads all the run's metrics, so a long run draws seldom.
void Trainer::RedrawCurve() {
  const double before = SteadySeconds();
  if (before < next_drawing_time_) return;
  WriteLearningCurve(parts_.directory, parts_.config.env().name()).IgnoreError();  // The last one's is reported.
  next_drawing_time_ = before + std::max(kLeastDrawingPeriod, (SteadySeconds() - before) / kDrawingTimeShare);
}

absl::Status Trainer::Begin(bool save) {
  next_save_time_ = SteadySeconds() + parts_.config.learner().checkpoint_seconds();
  return TakeAndUse({.push = true, .save = save});
}

RunPosition Trainer::Position() const {
  return {.seconds = end_time_.value_or(SteadySeconds()) - zero_time_,
          .env_steps = info_.env_steps(),
          .updates = collected_,
          .episodes = info_.episodes()};
}

std::string Trainer::Note() const {
  if (parts_.roster.actor_count() == 0) return "no actor is connected";
  if (!has_updated()) return "filling replay";
  if (parts_.config.eval().enabled() && !parts_.roster.has_evaluator()) return "no evaluator is connected";
  const double evaluating = parts_.roster.is_evaluating() ? SteadySeconds() - evaluation_started_ : 0;
  return evaluating < kLongEvaluationSeconds ? "" : absl::StrFormat("evaluating for %.0f s", evaluating);
}

absl::Status Trainer::Listen(absl::Duration timeout) {
  const Roster::News news = parts_.roster.Poll(timeout);
  for (const auto& [actor, report] : news.reports) {
    if (const absl::Status status = CheckMoments(parts_.plan, report.moments()); !status.ok()) {
      parts_.roster.Dismiss(actor, status);
      continue;
    }
    MergeMoments(parts_.plan, report.moments(), *info_.mutable_moments());
    has_new_moments_ = true;
    info_.set_env_steps(info_.env_steps() + report.env_steps());
    inserted_items_ += report.items();
    ++report_count_;
    ABSL_RETURN_IF_ERROR(parts_.log.AddReport(Position(), actor, report));
    info_.set_episodes(info_.episodes() + report.episodes_size());
  }
  if (news.evaluation) ABSL_RETURN_IF_ERROR(HandleEvaluation(*news.evaluation));
  ABSL_RETURN_IF_ERROR(checkpoints_.status());
  return end_time_ ? absl::OkStatus() : parts_.log.Tick(Position(), parts_.roster.actor_count(), Note());
}

absl::Status Trainer::HandleEvaluation(const v1::Evaluation& evaluation) {
  if (!under_evaluation_) return absl::OkStatus();
  Capture scored = *std::exchange(under_evaluation_, std::nullopt);
  next_evaluation_time_ =
      evaluation_started_ + (SteadySeconds() - evaluation_started_) / parts_.config.eval().time_share();
  const double score = evaluation.mean_return();
  const v1::StopConfig& stop = parts_.config.stop();
  reached_target_ |= stop.has_eval_return() && score >= stop.eval_return();
  const RunPosition then{scored.info.seconds(), scored.info.env_steps(), scored.info.version().updates()};
  const double best = std::max(score, best_return_.value_or(score));
  best_return_ = best;
  if (score == best) {
    *scored.info.mutable_evaluation() = evaluation;
    checkpoints_.Save(parts_.directory.best_checkpoint(), std::move(scored.snapshot), std::move(scored.info));
  }
  return parts_.log.AddEvaluation(then, evaluation, best);
}

absl::StatusOr<bool> Trainer::Update(absl::Duration timeout) {
  while (pending_.size() == Updater::kMaxPending || (!pending_.empty() && parts_.updater.ResultIsReady())) {
    ABSL_RETURN_IF_ERROR(CollectOne());
  }
  // Results must not lie about while no batch comes, so only look in on replay while there are any.
  const double asked = SteadySeconds();
  absl::StatusOr<replay::Batch> batch = parts_.sampler.Next(pending_.empty() ? timeout : absl::Microseconds(100));
  if (pending_.empty()) parts_.log.AddLearnerWait(SteadySeconds() - asked);
  if (absl::IsDeadlineExceeded(batch.status())) return false;
  ABSL_RETURN_IF_ERROR(batch.status());

  if (std::exchange(has_new_moments_, false)) {
    const float reward_scale = parts_.config.learner().normalize_rewards() ? RewardScale(info_.moments()) : 1;
    ABSL_RETURN_IF_ERROR(parts_.updater.SetStatistics(FeatureStatistics(parts_.plan, info_.moments()), reward_scale));
  }
  ABSL_RETURN_IF_ERROR(parts_.updater.Submit(std::move(batch->memory)));
  info_.mutable_version()->set_updates(info_.version().updates() + 1);
  pending_.push_back({.keys = std::move(batch->keys), .capture = PlanCapture()});
  ABSL_RETURN_IF_ERROR(Take(pending_.back().capture));
  if (parts_.updater.ResultIsReady()) ABSL_RETURN_IF_ERROR(CollectOne());
  return true;
}

Trainer::Capture Trainer::PlanCapture() {
  const v1::LearnerConfig& learner = parts_.config.learner();
  const int64_t update = info_.version().updates();
  const double now = SteadySeconds();
  const bool evaluation_is_free =
      parts_.roster.has_idle_evaluator() &&
      std::ranges::none_of(pending_, [](const Pending& pending) { return pending.capture.evaluate; });
  Capture capture{
      .push = IsOnPolicy(parts_.plan.algorithm) ||
              (update % learner.push_period_updates() == 0 && (lockstep_ || now >= next_push_time_)),
      .evaluate = evaluation_is_free && (lockstep_ || now >= next_evaluation_time_) &&
                  update - evaluated_update_.value_or(first_update_) >= parts_.config.eval().period_updates(),
      .save = now >= next_save_time_};
  if (capture.push) {
    const double bytes = static_cast<double>(parts_.plan.size()) * sizeof(float) * parts_.roster.actor_count();
    next_push_time_ = now + bytes / learner.push_bytes_per_second();
  }
  if (capture.save) next_save_time_ = now + learner.checkpoint_seconds();
  return capture;
}

absl::Status Trainer::Take(Capture& capture) {
  if (!capture.push && !capture.evaluate && !capture.save) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(capture.snapshot, parts_.updater.Capture(capture.save ? kSectionCount : 1));
  info_.set_seconds(Position().seconds);
  capture.info = info_;
  return absl::OkStatus();
}

absl::Status Trainer::Use(Capture capture) {
  if (capture.snapshot == nullptr) return absl::OkStatus();
  capture.info.set_optimizer_steps(info_.optimizer_steps());
  if (capture.save) checkpoints_.Save(parts_.directory.latest_checkpoint(), capture.snapshot, capture.info);
  if (!capture.push && !capture.evaluate) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(const ParameterSet parameters, Share(capture.snapshot, parts_.plan.size(), capture.info));
  if (capture.push) parts_.roster.Publish(parameters);
  if (capture.evaluate) {
    parts_.roster.Evaluate(parameters);
    evaluation_started_ = SteadySeconds();
    evaluated_update_ = capture.info.version().updates();
    under_evaluation_ = std::move(capture);
  }
  return absl::OkStatus();
}

absl::Status Trainer::TakeAndUse(Capture capture) {
  ABSL_RETURN_IF_ERROR(Take(capture));
  return Use(std::move(capture));
}

absl::Status Trainer::CollectOne() {
  Pending pending = std::move(pending_.front());
  pending_.pop_front();
  ABSL_ASSIGN_OR_RETURN(const UpdateResult result, parts_.updater.Collect());
  if (!has_updated()) ABSL_RETURN_IF_ERROR(parts_.on_first_update());
  collected_ = result.updates;
  info_.set_optimizer_steps(result.optimizer_steps);
  parts_.log.AddUpdate(result);
  if (!result.finite) {
    // On-policy actors need the new version whatever it holds, or their rollouts would count as old.
    pending.capture = {
        .push = IsOnPolicy(parts_.plan.algorithm), .snapshot = pending.capture.snapshot, .info = pending.capture.info};
    if (++non_finite_in_a_row_ < kMaxNonFiniteInARow) return Use(std::move(pending.capture));
    return absl::InternalError(absl::StrCat("the gradient was not finite in ", kMaxNonFiniteInARow,
                                            " updates in a row, up to update ", result.updates,
                                            ": lower learner.learning_rate, or look for huge observations or rewards"));
  }
  non_finite_in_a_row_ = 0;
  if (!result.priorities.empty() && parts_.config.replay().sampling() == v1::SAMPLING_PRIORITIZED) {
    ABSL_RETURN_IF_ERROR(parts_.sampler.UpdatePriorities(pending.keys, result.priorities));
  }
  return Use(std::move(pending.capture));
}

absl::Status Trainer::Settle() {
  while (!pending_.empty()) ABSL_RETURN_IF_ERROR(CollectOne());
  return absl::OkStatus();
}

absl::StatusOr<bool> Trainer::EvaluateLast(double seconds) {
  const double end = end_time_.emplace(SteadySeconds());
  while (parts_.config.eval().enabled() && !reached_target_ && !StopRequested()) {
    if (!parts_.roster.is_evaluating() && evaluated_update_ == collected_) break;
    if (SteadySeconds() > end + (parts_.roster.has_evaluator() ? seconds : kEvaluatorStartSeconds)) {
      return !parts_.roster.has_evaluator();
    }
    if (parts_.roster.has_idle_evaluator()) ABSL_RETURN_IF_ERROR(TakeAndUse({.evaluate = true}));
    ABSL_RETURN_IF_ERROR(Listen(absl::Milliseconds(50)));
  }
  return true;
}

absl::Status Trainer::SaveLast() {
  absl::Status status = Settle();
  if (pending_.empty() && non_finite_in_a_row_ < kMaxNonFiniteInARow) status.Update(TakeAndUse({.save = true}));
  status.Update(checkpoints_.Flush());
  status.Update(parts_.log.Tick(Position(), parts_.roster.actor_count(), "", /*force=*/true));
  status.Update(WriteLearningCurve(parts_.directory, parts_.config.env().name()));
  return status;
}

std::string_view Trainer::ReachedStop() const {
  const v1::StopConfig& stop = parts_.config.stop();
  if (reached_target_) return "eval_return";
  if (stop.has_updates() && info_.version().updates() >= stop.updates()) return "updates";
  if (stop.has_env_steps() && info_.env_steps() >= stop.env_steps()) return "env_steps";
  if (stop.has_seconds() && Position().seconds >= stop.seconds()) return "seconds";
  return {};
}

RunSummary Trainer::Summary() const {
  const RunPosition position = Position();
  return {.env_steps = position.env_steps,
          .updates = position.updates,
          .seconds = position.seconds,
          .eval_return = best_return_,
          .reached_target = reached_target_};
}

}  // namespace reprise
