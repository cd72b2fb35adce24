#include "actor/remote/stream_pool.h"

#include <algorithm>
#include <deque>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/log/absl_log.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "actor/envs/referee.h"
#include "actor/remote/environment_server.h"
#include "actor/remote/python_hosts.h"
#include "actor/remote/read_steps.h"
#include "common/base/status.h"
#include "common/process/private_folder.h"
#include "common/process/stop_signal.h"
#include "common/spec/agents.h"
#include "common/spec/spec.h"

namespace reprise {
namespace {

// How often a wait looks for a stop signal, or for a host that died without its stream breaking.
constexpr absl::Duration kWatchPeriod = absl::Milliseconds(200);

template <typename T>
std::string_view AsBytes(absl::Span<const T> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

class StreamPool final : public EnvironmentPool {
 public:
  explicit StreamPool(PoolOptions options) : options_(std::move(options)), next_copy_(options_.first_copy) {}

  absl::Status StartHosts() {
    ABSL_ASSIGN_OR_RETURN(folder_, PrivateFolder::Create());
    ABSL_ASSIGN_OR_RETURN(server_, EnvironmentServer::Start(folder_->SocketAddress("environments")));
    ABSL_ASSIGN_OR_RETURN(hosts_, PythonHosts::Start(options_, *folder_, server_->address()));
    groups_.resize(hosts_->hosts().size());
    return AwaitClients(groups_.size());
  }

  absl::Status Listen() {
    ABSL_ASSIGN_OR_RETURN(server_, EnvironmentServer::Start(options_.listen_address));
    ABSL_LOG(INFO) << "Waiting for environments on " << server_->address();
    return AwaitClients(1);
  }

  const v1::EnvironmentSpec& spec() const override { return spec_; }
  int group_count() const override { return static_cast<int>(groups_.size()); }

  absl::StatusOr<std::optional<Arrival>> Next(absl::Duration timeout, std::optional<int> wanted) override {
    const absl::Time deadline = absl::Now() + timeout;
    for (bool late = false; status_.ok(); late = !Serve(deadline)) {
      const auto found = wanted ? std::ranges::find(ready_, *wanted) : ready_.begin();
      if (found != ready_.end()) return Deliver(found);
      if (late) return std::nullopt;
    }
    return status_;
  }

  void Act(int group, absl::Span<const int32_t> actions) override {
    if (status_.ok()) status_ = groups_[group].referee->Act(actions);
    if (!status_.ok()) return;
    groups_[group].stream->response().set_actions(AsBytes(actions));
    SendCommands(groups_[group]);
  }

  void Reset(int group) override {
    if (!status_.ok()) return;
    groups_[group].referee->Reset();
    SendCommands(groups_[group]);
  }

 private:
  struct Group {
    std::shared_ptr<ClientStream> stream;  // Null once the client has left.
    std::unique_ptr<Referee> referee;
    bool announced = false;  // Whether the caller knows of this client and has not been told that it left.
  };

  absl::Status AwaitClients(size_t count) {
    while (status_.ok() && group_of_.size() < count) {
      if (StopRequested()) return absl::CancelledError("stopped while waiting for the environments");
      Serve(absl::Now() + kWatchPeriod);
    }
    return status_;
  }

  Arrival Deliver(const std::deque<int>::iterator& ready) {
    const int index = *ready;
    ready_.erase(ready);
    Group& group = groups_[index];
    group.announced = group.stream != nullptr;
    return {index, group.referee->first_copy(), group.referee->copies(),
            group.announced ? &group.referee->step() : nullptr};
  }

  // Handles at most one message. False once the deadline has passed with none.
  bool Serve(absl::Time deadline) {
    if (hosts_ != nullptr && absl::Now() >= next_watch_) {
      status_ = hosts_->CheckAlive();
      if (!status_.ok()) return false;
      next_watch_ = absl::Now() + kWatchPeriod;
    }
    const absl::Time until = hosts_ == nullptr ? deadline : std::min(deadline, next_watch_);
    const std::shared_ptr<ClientStream> stream = server_->Next(until);
    if (stream == nullptr) return until < deadline;

    const auto known = group_of_.find(stream.get());
    const std::optional<int> index = known == group_of_.end() ? std::nullopt : std::optional(known->second);
    if (stream->request() == nullptr) {
      Drop(*stream, index, hosts_ != nullptr && index ? hosts_->ExplainLoss(*index) : absl::OkStatus());
    } else if (const absl::Status status = index ? Continue(*index) : Admit(stream); !status.ok()) {
      Drop(*stream, index, status);
    }
    return true;
  }

  absl::Status Admit(const std::shared_ptr<ClientStream>& stream) {
    const v1::Join& join = stream->request()->join();
    ABSL_RETURN_IF_ERROR(WithContext(CheckJoin(*stream->request()), "environment '" + options_.env.name() + "'"));
    if (spec_.observations().empty()) spec_ = Wanted(join.spec());
    const auto [index, first_copy] = Place(join);
    Group& group = groups_[index];
    group = {stream, std::make_unique<Referee>(options_.env, spec_, first_copy, join.copies())};
    group_of_[stream.get()] = index;

    v1::PlayResponse& response = stream->response();
    for (int copy = 0; copy < join.copies(); ++copy) {
      // Remote copies can outnumber this actor's share of the run's indices, and a returning one must not replay.
      response.add_seeds(ClientSeed(hosts_ != nullptr
                                        ? CopySeed(options_, first_copy + copy)
                                        : DeriveSeed(CopySeed(options_, options_.first_copy), seeds_given_++)));
    }
    response.mutable_actions()->resize(group.referee->step().present.size() * ActionWords(spec_) * sizeof(int32_t));
    response.set_render(options_.render && first_copy == options_.first_copy);
    SendCommands(group);
    return absl::OkStatus();
  }

  absl::Status CheckJoin(const v1::PlayRequest& request) const {
    if (request.has_failure()) return absl::AbortedError(request.failure().message());
    if (!request.has_join()) return absl::InvalidArgumentError("the first message must be a Join");
    const v1::Join& join = request.join();
    ABSL_RETURN_IF_ERROR(Validate(join.spec()));
    ABSL_RETURN_IF_ERROR(CheckGroupSize(join.spec(), join.copies()));
    if (!spec_.observations().empty()) ABSL_RETURN_IF_ERROR(ExpectSameSpec(spec_, Wanted(join.spec())));
    if (hosts_ != nullptr && (join.host() < 0 || join.host() >= groups_.size() || groups_[join.host()].referee)) {
      return absl::InvalidArgumentError(absl::StrCat("host ", join.host(), " was not expected"));
    }
    return absl::OkStatus();
  }

  v1::EnvironmentSpec Wanted(v1::EnvironmentSpec spec) const {
    if (!options_.wants_state) spec.clear_state();
    return spec;
  }

  // A newcomer's group, and the index of its first copy.
  std::pair<int, int> Place(const v1::Join& join) {
    if (hosts_ != nullptr) return {join.host(), hosts_->hosts()[join.host()].first_copy};
    const auto vacant = std::ranges::find_if(groups_, [&](const Group& group) {
      return group.stream == nullptr && !group.announced && group.referee->copies() == join.copies();
    });
    if (vacant != groups_.end()) return {vacant - groups_.begin(), vacant->referee->first_copy()};
    groups_.emplace_back();
    return {group_count() - 1, std::exchange(next_copy_, next_copy_ + join.copies())};
  }

  absl::Status Continue(int index) {
    Group& group = groups_[index];
    const v1::PlayRequest& request = *group.stream->request();
    if (request.has_failure()) {
      const int copy = std::clamp(request.failure().copy(), 0, group.referee->copies() - 1);
      return absl::AbortedError(absl::StrCat(group.referee->Where(copy), ": ", request.failure().message()));
    }
    if (!request.has_steps()) return absl::InvalidArgumentError("every message after the first must be Steps");
    if (group.stream->response().render() && request.steps().has_rendering()) {
      group.referee->step().rendering = request.steps().rendering();
    }
    ABSL_RETURN_IF_ERROR(ReadSteps(request.steps(), spec_, *group.referee));
    group.stream->response().clear_seeds();
    ready_.push_back(index);
    return absl::OkStatus();
  }

  static void SendCommands(Group& group) {
    group.stream->response().set_commands(AsBytes(group.referee->commands()));
    group.stream->Answer();
  }

  void Drop(ClientStream& stream, std::optional<int> index, const absl::Status& reason) {
    stream.Close(reason);
    if (hosts_ != nullptr) {
      status_ = reason;
      return;
    }
    ABSL_LOG_IF(WARNING, !reason.ok()) << "Refused a client: " << reason.message();
    if (!index) return;
    group_of_.erase(&stream);
    groups_[*index].stream = nullptr;
    if (groups_[*index].announced) ready_.push_back(*index);
  }

  const PoolOptions options_;
  // In this order, so that the streams end first, then the hosts, then their folder.
  std::unique_ptr<PrivateFolder> folder_;
  std::unique_ptr<PythonHosts> hosts_;  // Null for `remote`.
  std::unique_ptr<EnvironmentServer> server_;
  v1::EnvironmentSpec spec_;
  std::vector<Group> groups_;
  absl::flat_hash_map<const ClientStream*, int> group_of_;
  std::deque<int> ready_;
  absl::Status status_;
  absl::Time next_watch_;
  int next_copy_;
  uint64_t seeds_given_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<EnvironmentPool>> OpenPythonPool(const PoolOptions& options) {
  auto pool = std::make_unique<StreamPool>(options);
  ABSL_RETURN_IF_ERROR(pool->StartHosts());
  return pool;
}

absl::StatusOr<std::unique_ptr<EnvironmentPool>> OpenRemotePool(const PoolOptions& options) {
  if (options.listen_address.empty()) {
    return absl::InvalidArgumentError("env.name=remote needs an actor with an address for its clients to dial");
  }
  auto pool = std::make_unique<StreamPool>(options);
  ABSL_RETURN_IF_ERROR(pool->Listen());
  return pool;
}

}  // namespace reprise
