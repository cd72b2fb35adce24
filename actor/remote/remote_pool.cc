#include "actor/remote/remote_pool.h"

#include <algorithm>
#include <iostream>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "actor/envs/preprocessing.h"
#include "common/base/status.h"

namespace reprise {
namespace {

// So many steps count as progress where episodes do not end.
constexpr int kProgressSteps = 1000;
constexpr size_t kMaxNoticeBytes = 2000;
constexpr absl::Duration kNoticePeriod = absl::Seconds(1);

class SharedPool final : public EnvironmentPool {
 public:
  explicit SharedPool(EnvironmentPool& pool) : pool_(pool) {}

  const v1::EnvironmentSpec& spec() const override { return pool_.spec(); }
  int group_count() const override { return pool_.group_count(); }
  absl::StatusOr<std::optional<Arrival>> Next(absl::Duration timeout, std::optional<int> group) override {
    return pool_.Next(timeout, group);
  }
  void Act(int group, absl::Span<const int32_t> actions) override { pool_.Act(group, actions); }
  void Reset(int group) override { pool_.Reset(group); }

 private:
  EnvironmentPool& pool_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<RemotePool>> RemotePool::Listen(const PoolOptions& options, int actor) {
  ABSL_ASSIGN_OR_RETURN(RemoteArguments arguments, RemoteArguments::Read(options.env, actor));
  if (!options.listen_address.empty()) arguments.listen = options.listen_address;
  // Only the first client is drawn, so no other may play the episode that is watched.
  if (options.render) arguments.processes = std::min(arguments.processes, 1);
  std::unique_ptr<RemotePool> pool(new RemotePool(options));
  ABSL_ASSIGN_OR_RETURN(pool->server_, EnvironmentServer::Start(arguments.listen));
  pool->simulators_ = std::make_unique<Simulators>(arguments, actor, pool->server_->address());
  std::cerr << "Waiting for environments on " + pool->server_->address() + "\n";
  return pool;
}

// The streams end first, which tells the simulators to stop.
RemotePool::~RemotePool() {
  first_.reset();
  groups_.clear();
  server_.reset();
}

absl::Status RemotePool::AwaitFirst() {
  while ((first_ = Await()) != nullptr) {
    const v1::PlayRequest* request = first_->request();
    const absl::Status refusal = request == nullptr ? absl::OkStatus() : CheckJoin(*request);
    if (request != nullptr && refusal.ok()) break;
    RefuseFirst(refusal);
  }
  return status_;
}

void RemotePool::AdmitFirst() { Handle(std::exchange(first_, nullptr)); }

void RemotePool::RefuseFirst(const absl::Status& reason) {
  Drop(*std::exchange(first_, nullptr), std::nullopt, reason);
  spec_.Clear();
}

absl::StatusOr<std::unique_ptr<EnvironmentPool>> RemotePool::Share() {
  return WithPreprocessing(std::make_unique<SharedPool>(*this), options_.env);
}

absl::Status RemotePool::Watch() {
  absl::Status status = simulators_->Tend(last_progress_time_);
  if (status.ok() || last_refusal_.empty()) return status;
  return absl::AbortedError(absl::StrCat(status.message(), ". A client was refused: ", last_refusal_));
}

absl::StatusOr<int> RemotePool::Place(const v1::Join& join) {
  int copies = 0;
  for (const Group& group : groups_) copies += group.stream == nullptr ? 0 : group.copies;
  if (const absl::Status fits = CheckGroupSize(spec_, copies + join.copies()); !fits.ok()) {
    return absl::ResourceExhaustedError(absl::StrCat("the actor has ", copies, " copies already: ", fits.message()));
  }
  const auto vacant = std::ranges::find_if(groups_, [&](const Group& group) {
    return group.stream == nullptr && !group.announced && group.copies == join.copies();
  });
  if (vacant != groups_.end()) return vacant - groups_.begin();
  groups_.push_back({.first_copy = std::exchange(next_copy_, next_copy_ + join.copies()), .copies = join.copies()});
  return group_count() - 1;
}

// Copies can outnumber this actor's share of the run's indices, and a client that returns must not replay.
uint64_t RemotePool::Seed(int copy) { return DeriveSeed(CopySeed(options_, options_.first_copy), seeds_given_++); }

void RemotePool::OnSteps(const Referee& referee) {
  last_step_time_ = absl::Now();
  bool is_progress = ++steps_ % kProgressSteps == 0;
  for (int copy = 0; copy < referee.copies(); ++copy) is_progress |= referee.over(copy);
  if (!is_progress) return;
  last_progress_time_ = last_step_time_;
  last_refusal_.clear();
}

absl::Status RemotePool::OnLoss(std::optional<int> group, const absl::Status& reason) {
  if (reason.ok()) return absl::OkStatus();
  // It quotes the client, which must not steer the terminal or flood the log.
  last_refusal_ = reason.message().substr(0, kMaxNoticeBytes);
  std::ranges::replace_if(last_refusal_, absl::ascii_iscntrl, ' ');
  if (absl::Now() >= next_notice_time_) {
    std::cerr << "Refused a client: " + last_refusal_ + "\n";
    next_notice_time_ = absl::Now() + kNoticePeriod;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<EnvironmentPool>> OpenRemotePool(const PoolOptions& options) {
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<RemotePool> pool, RemotePool::Listen(options, 0));
  ABSL_RETURN_IF_ERROR(pool->AwaitFirst());
  pool->AdmitFirst();
  return pool;
}

}  // namespace reprise
