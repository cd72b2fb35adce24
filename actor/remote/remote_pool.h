#ifndef ACTOR_REMOTE_REMOTE_POOL_H_
#define ACTOR_REMOTE_REMOTE_POOL_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "actor/remote/simulators.h"
#include "actor/remote/stream_pool.h"

namespace reprise {

// Clients that dial in. One at fault is refused, and leaves. A newcomer takes over the group number and copy indices of
// one that left with as many copies, so that reconnecting does not grow the pool.
class RemotePool final : public StreamPool {
 public:
  // Says on standard error where it listens: at `options.listen_address`, or else where `env.args` puts this actor.
  static absl::StatusOr<std::unique_ptr<RemotePool>> Listen(const PoolOptions& options, int actor);
  ~RemotePool() override;

  // The first client sets the spec, so it is left unanswered until the caller knows that the run can use that. After a
  // refusal, wait for another.
  absl::Status AwaitFirst();
  void AdmitFirst();
  void RefuseFirst(const absl::Status& reason);

  // This pool, with the preprocessing of `env.*`, for an owner that it outlives.
  absl::StatusOr<std::unique_ptr<EnvironmentPool>> Share();

  absl::Time last_step_time() const { return last_step_time_; }

 private:
  explicit RemotePool(const PoolOptions& options) : StreamPool(options), next_copy_(options.first_copy) {}

  absl::Status Watch() override;
  absl::StatusOr<int> Place(const v1::Join& join) override;
  uint64_t Seed(int copy) override;
  void OnSteps(const Referee& referee) override;
  absl::Status OnLoss(std::optional<int> group, const absl::Status& reason) override;

  std::unique_ptr<Simulators> simulators_;
  std::shared_ptr<ClientStream> first_;
  int next_copy_;
  uint64_t seeds_given_ = 0;
  int64_t steps_ = 0;
  absl::Time last_step_time_;
  absl::Time last_progress_time_;
  std::string last_refusal_;
  absl::Time next_notice_time_;
};

// Returns once a first client has joined.
absl::StatusOr<std::unique_ptr<EnvironmentPool>> OpenRemotePool(const PoolOptions& options);

}  // namespace reprise

#endif  // ACTOR_REMOTE_REMOTE_POOL_H_
