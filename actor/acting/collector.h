#ifndef ACTOR_ACTING_COLLECTOR_H_
#define ACTOR_ACTING_COLLECTOR_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "actor/acting/matchmaker.h"
#include "actor/acting/player.h"
#include "actor/acting/recorder.h"
#include "actor/acting/stage.h"
#include "common/model/moments.h"
#include "replay_server/client/writer.h"
#include "reprise/v1/learner.pb.h"

namespace reprise {

// An actor's work: it plays a stage's groups and explores, writes their tapes and gathers a report.
class Collector {
 public:
  // The environments, the stage and the writer of the actor that has this assignment.
  static PoolOptions Environments(const v1::Assignment& assignment, const std::string& listen_address);
  static absl::StatusOr<std::unique_ptr<Stage>> OpenStage(const v1::Assignment& assignment,
                                                          const std::string& listen_address);
  static absl::StatusOr<std::unique_ptr<replay::Writer>> OpenWriter(const v1::Assignment& assignment);

  // All three must outlive the collector.
  Collector(const v1::Assignment& assignment, Stage& stage, replay::Writer& writer)
      : assignment_(assignment), stage_(stage), writer_(writer), meter_(stage.plan()) {}

  // It must be called before the first step. `run_steps` is the run's count of environment steps at that version.
  absl::Status Adopt(absl::Span<const float> parameters, const v1::Version& version, int64_t run_steps);

  // Answers the group that has waited longest, or just `group` if that is given. False if none arrives in time.
  absl::StatusOr<bool> Step(absl::Duration timeout, std::optional<int> group = std::nullopt);

  // Ends every tape. Groups that arrive after that are new ones.
  absl::Status Close();

  int64_t unreported_steps() const { return report_.env_steps(); }
  int64_t total_items() const { return reported_items_ + report_.items(); }
  // All since the last call. The time spent waiting is left to the caller.
  v1::Report TakeReport();

 private:
  struct Group {
    std::unique_ptr<Player> player;
    std::unique_ptr<Recorder> recorder;
  };

  absl::StatusOr<Group> MakeGroup(const Arrival& arrival);
  absl::Status Play(Group& group, const Timestep& step);
  void Measure(const Timestep& step);
  absl::Status Close(Group& group);

  const v1::Assignment& assignment_;
  Stage& stage_;
  replay::Writer& writer_;
  // Only in self-play.
  std::unique_ptr<Matchmaker> matchmaker_;
  std::map<int, Group> groups_;
  std::map<int, uint64_t> starts_;
  MomentMeter meter_;
  std::vector<uint8_t> observed_;
  v1::Version version_;
  // Between two versions, it counts on the other actors to keep pace with this one.
  int64_t run_steps_ = 0;
  v1::Report report_;
  int64_t reported_items_ = 0;
  int64_t reported_drops_ = 0;
};

}  // namespace reprise

#endif  // ACTOR_ACTING_COLLECTOR_H_
