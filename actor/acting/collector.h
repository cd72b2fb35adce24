#ifndef ACTOR_ACTING_COLLECTOR_H_
#define ACTOR_ACTING_COLLECTOR_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "actor/acting/player.h"
#include "actor/acting/stage.h"
#include "actor/acting/tape.h"
#include "common/model/moments.h"
#include "replay_server/client/writer.h"
#include "reprise/v1/learner.pb.h"

namespace reprise {

// An actor's work: it plays a stage's groups with the ε ladder, writes their tapes and gathers a report.
class Collector {
 public:
  // The stage and the writer of the actor that has this assignment.
  static absl::StatusOr<std::unique_ptr<Stage>> OpenStage(const v1::Assignment& assignment,
                                                          const std::string& listen_address);
  static absl::StatusOr<std::unique_ptr<replay::Writer>> OpenWriter(const v1::Assignment& assignment);

  // All three must outlive the collector.
  Collector(const v1::Assignment& assignment, Stage& stage, replay::Writer& writer)
      : assignment_(assignment), stage_(stage), writer_(writer), meter_(stage.plan) {}

  // Answers the group that has waited longest, or just `group` if that is given. False if none arrives in time.
  absl::StatusOr<bool> Step(absl::Duration timeout, std::optional<int> group = std::nullopt);
  // Ends every tape.
  absl::Status Close();

  int64_t unreported_steps() const { return report_.env_steps(); }
  // All since the last call. The version and the time spent waiting are left to the caller.
  v1::Report TakeReport();

 private:
  struct Group {
    Player player;
    Tape tape;
  };

  absl::StatusOr<std::unique_ptr<Group>> MakeGroup(const Arrival& arrival);
  absl::Status Play(Group& group, const Timestep& step);
  absl::Status Close(Group& group);

  const v1::Assignment& assignment_;
  Stage& stage_;
  replay::Writer& writer_;
  std::map<int, std::unique_ptr<Group>> groups_;
  MomentMeter meter_;
  v1::Report report_;
  int64_t reported_drops_ = 0;
};

}  // namespace reprise

#endif  // ACTOR_ACTING_COLLECTOR_H_
