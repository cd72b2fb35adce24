#ifndef ACTOR_REMOTE_STREAM_POOL_H_
#define ACTOR_REMOTE_STREAM_POOL_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "actor/envs/environment_pool.h"
#include "actor/envs/pool_options.h"
#include "actor/envs/referee.h"
#include "actor/remote/environment_server.h"

namespace reprise {

// A pool whose groups are clients of the EnvironmentService. Subclasses say where clients come from, and what it means
// to lose one.
class StreamPool : public EnvironmentPool {
 public:
  const v1::EnvironmentSpec& spec() const final { return spec_; }
  int group_count() const final { return static_cast<int>(groups_.size()); }
  absl::StatusOr<std::optional<Arrival>> Next(absl::Duration timeout, std::optional<int> wanted) final;
  void Act(int group, absl::Span<const int32_t> actions) final;
  void Reset(int group) final;

  int client_count() const { return static_cast<int>(group_of_.size()); }

  // Cuts every episode short, and sets the step limit for those to come. The caller must forget all groups: each
  // arrives as if it had just joined.
  void Restart(int64_t max_episode_steps);

 protected:
  struct Group {
    int first_copy = 0;
    int copies = 0;
    // Both are null while it has no client.
    std::shared_ptr<ClientStream> stream;
    std::unique_ptr<Referee> referee;
    bool announced = false;  // Whether the caller knows of this client and has not been told that it left.
    bool is_stepping = false;
    bool must_restart = false;
  };

  explicit StreamPool(PoolOptions options) : options_(std::move(options)) {}

  // Called a few times a second. An error is the pool's.
  virtual absl::Status Watch() = 0;
  // Which of `groups_` a newcomer gets, or why none.
  virtual absl::StatusOr<int> Place(const v1::Join& join) = 0;
  virtual uint64_t Seed(int copy) = 0;
  virtual void OnSteps(const Referee& referee) {}
  // `reason` is OK for a client that left by itself. An error is the pool's.
  virtual absl::Status OnLoss(std::optional<int> group, const absl::Status& reason) = 0;

  // Waits for a message. Null if the pool has failed, or the process is asked to stop, which fails it.
  std::shared_ptr<ClientStream> Await();
  void Handle(const std::shared_ptr<ClientStream>& stream);
  // The first that passes sets the spec.
  absl::Status CheckJoin(const v1::PlayRequest& request);
  void Drop(ClientStream& stream, std::optional<int> index, const absl::Status& reason);

  PoolOptions options_;
  std::unique_ptr<EnvironmentServer> server_;
  v1::EnvironmentSpec spec_;
  std::vector<Group> groups_;
  absl::Status status_;

 private:
  // Null at the deadline, or if the pool has failed.
  std::shared_ptr<ClientStream> Receive(absl::Time deadline);
  Arrival Deliver(const std::deque<int>::iterator& ready);
  absl::Status Admit(const std::shared_ptr<ClientStream>& stream);
  absl::Status Continue(int index);
  void Begin(Group& group);
  static void SendCommands(Group& group);

  absl::flat_hash_map<const ClientStream*, int> group_of_;
  std::deque<int> ready_;
  absl::Time next_watch_;
};

}  // namespace reprise

#endif  // ACTOR_REMOTE_STREAM_POOL_H_
