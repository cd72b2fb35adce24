#ifndef LEARNER_TRAINER_H_
#define LEARNER_TRAINER_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/run_directory/run_directory.h"
#include "learner/checkpoint_writer.h"
#include "learner/roster.h"
#include "learner/run_log.h"
#include "learner/update/updater.h"
#include "replay_server/client/sampler.h"

namespace reprise {

// All of them outlive the trainer.
struct TrainerParts {
  const v1::RunConfig& config;
  const ModelPlan& plan;
  const RunDirectory& directory;
  Roster& roster;
  Updater& updater;
  replay::Sampler& sampler;
  RunLog& log;
  // Called once, before anything that follows from the first update is written.
  std::function<absl::Status()> on_first_update;
};

// The steps that training is made of, and all that follows from an update: priorities, pushes, evaluations and
// checkpoints. The schedules of schedule.h decide their order. Not thread-safe.
class Trainer {
 public:
  // `started` is the SteadySeconds at which this part of the run began. In `lockstep` the clock decides nothing that
  // affects the weights.
  Trainer(const TrainerParts& parts, v1::CheckpointInfo start, std::optional<double> best_return, double started,
          bool lockstep);

  // Publishes the starting weights.
  absl::Status Begin(bool save);
  // Handles reports and evaluations, waiting up to `timeout` if there are none, and shows progress.
  absl::Status Listen(absl::Duration timeout);
  // Submits an update if a batch comes within `timeout`, and says whether one did.
  absl::StatusOr<bool> Update(absl::Duration timeout);
  // Waits for the pending updates.
  absl::Status Settle();
  // Stops the run's clock and evaluates the current weights, unless that was done. False if it gave up after `seconds`.
  absl::StatusOr<bool> EvaluateLast(double seconds);
  // Saves the latest checkpoint, waits for every save, and draws the learning curve.
  absl::Status SaveLast();

  // The key in `stop` that has been reached, or nothing.
  std::string_view ReachedStop() const;
  RunSummary Summary() const;
  bool has_updated() const { return collected_ > first_update_; }
  int64_t report_count() const { return report_count_; }
  int64_t inserted_items() const { return inserted_items_; }

 private:
  // One version of the weights, and what it is wanted for.
  struct Capture {
    bool push = false;
    bool evaluate = false;
    bool save = false;
    std::shared_ptr<const Snapshot> snapshot;
    v1::CheckpointInfo info;
  };

  struct Pending {
    replay::BatchKeys keys;
    Capture capture;
  };

  RunPosition Position() const;
  std::string Note() const;
  absl::Status HandleEvaluation(const v1::Evaluation& evaluation);
  Capture PlanCapture();
  absl::Status Take(Capture& capture);
  absl::Status Use(Capture capture);
  absl::Status TakeAndUse(Capture capture);
  absl::Status CollectOne();
  void RedrawCurve();

  const TrainerParts parts_;
  const bool lockstep_;
  const double zero_time_;
  std::optional<double> end_time_;
  // Its version counts the submitted updates, and `collected_` those that are done.
  v1::CheckpointInfo info_;
  int64_t collected_;
  const int64_t first_update_;
  bool has_new_moments_ = true;
  std::deque<Pending> pending_;
  int non_finite_in_a_row_ = 0;
  int64_t report_count_ = 0;
  int64_t inserted_items_ = 0;

  double next_push_time_ = 0;
  double next_save_time_ = 0;
  double next_evaluation_time_ = 0;
  double evaluation_started_ = 0;
  // The version that was last sent to be evaluated, and then the version itself until its result is in.
  std::optional<int64_t> evaluated_update_;
  std::optional<Capture> under_evaluation_;
  std::optional<double> best_return_;
  bool reached_target_ = false;
  // Belongs to the writer's thread.
  double next_drawing_time_ = 0;
  CheckpointWriter checkpoints_;
};

}  // namespace reprise

#endif  // LEARNER_TRAINER_H_
