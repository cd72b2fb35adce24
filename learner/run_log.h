#ifndef LEARNER_RUN_LOG_H_
#define LEARNER_RUN_LOG_H_

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/metrics/json_lines.h"
#include "common/metrics/progress.h"
#include "common/metrics/tensorboard.h"
#include "common/run_directory/run_directory.h"
#include "learner/update/updater.h"
#include "reprise/v1/config.pb.h"
#include "reprise/v1/learner.pb.h"

namespace reprise {

// How far a run has come, counting its earlier parts.
struct RunPosition {
  double seconds = 0;
  int64_t env_steps = 0;
  int64_t updates = 0;
  int64_t episodes = 0;
};

// Turns what happens in a run into metrics.jsonl, episodes.jsonl, TensorBoard events and the progress line.
class RunLog {
 public:
  // `config`, `spec` and `display` must outlive the log.
  static absl::StatusOr<std::unique_ptr<RunLog>> Open(const RunDirectory& directory, const v1::RunConfig& config,
                                                      const v1::EnvironmentSpec& spec, ProgressDisplay& display,
                                                      RunPosition start);

  absl::Status AddReport(RunPosition now, int actor, const v1::Report& report);
  void AddUpdate(const UpdateResult& result);
  void AddLearnerWait(double seconds) { period_.learner_waited += seconds; }
  // `then` is where the run stood when the version was taken.
  absl::Status AddEvaluation(RunPosition then, const v1::Evaluation& evaluation, double best_return);

  // Writes and shows the figures since the last time, if it is time for that or `force` is set.
  absl::Status Tick(RunPosition now, int actors, std::string_view note, bool force = false);

 private:
  struct Mean {
    void Add(double value) {
      sum += value;
      ++count;
    }
    double value() const { return count > 0 ? sum / static_cast<double>(count) : 0; }

    double sum = 0;
    int64_t count = 0;
  };

  // All since the last line of metrics.
  struct Period {
    RunPosition start;
    int64_t items = 0;
    double learner_waited = 0;
    double actors_waited = 0;
    Mean lag;
    // By the name that they are written under.
    std::map<std::string, Mean, std::less<>> means;
  };

  RunLog(const v1::RunConfig& config, ProgressDisplay& display) : config_(config), display_(display) {}

  absl::Status AddEpisode(RunPosition now, int actor, const v1::Episode& episode);
  absl::Status WriteMetrics(RunPosition position, std::vector<Metric> metrics);

  const v1::RunConfig& config_;
  ProgressDisplay& display_;
  std::unique_ptr<JsonLinesWriter> metrics_;
  std::unique_ptr<JsonLinesWriter> episodes_;
  std::unique_ptr<TensorBoardWriter> tensorboard_;
  // "return/NAME" for each agent.
  std::vector<std::string> agent_returns_;
  Period period_;
  // Of the updates since an episode last ended, and before that.
  Mean episode_loss_;
  std::optional<double> latest_loss_;
  std::deque<double> recent_returns_;
  int64_t dropped_items_ = 0;
  Progress progress_;
};

}  // namespace reprise

#endif  // LEARNER_RUN_LOG_H_
