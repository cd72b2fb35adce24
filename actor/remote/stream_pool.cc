#include "actor/remote/stream_pool.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "actor/remote/python_hosts.h"
#include "actor/remote/read_steps.h"
#include "common/base/status.h"
#include "common/process/stop_signal.h"
#include "common/spec/agents.h"
#include "common/spec/spec.h"

namespace reprise {
namespace {

// How often a wait looks for a stop signal, or for a process that died without its stream breaking.
constexpr absl::Duration kWatchPeriod = absl::Milliseconds(200);

template <typename T>
std::string_view AsBytes(absl::Span<const T> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

}  // namespace

absl::StatusOr<std::optional<Arrival>> StreamPool::Next(absl::Duration timeout, std::optional<int> wanted) {
  const absl::Time deadline = absl::Now() + timeout;
  for (bool late = false; status_.ok();) {
    const auto found = wanted ? std::ranges::find(ready_, *wanted) : ready_.begin();
    if (found != ready_.end()) return Deliver(found);
    if (late) return std::nullopt;
    const std::shared_ptr<ClientStream> stream = Receive(deadline);
    if (stream != nullptr) Handle(stream);
    // Clients that are refused or never step must not keep the caller here.
    late = stream == nullptr || absl::Now() > deadline + kWatchPeriod;
  }
  return status_;
}

void StreamPool::Act(int group, absl::Span<const int32_t> actions) {
  if (status_.ok()) status_ = groups_[group].referee->Act(actions);
  if (!status_.ok()) return;
  groups_[group].stream->response().set_actions(AsBytes(actions));
  SendCommands(groups_[group]);
}

void StreamPool::Reset(int group) {
  if (!status_.ok()) return;
  groups_[group].referee->Reset();
  SendCommands(groups_[group]);
}

void StreamPool::Restart(int64_t max_episode_steps) {
  options_.env.set_max_episode_steps(max_episode_steps);
  ready_.clear();
  for (Group& group : groups_) {
    group.announced = false;
    group.must_restart = group.is_stepping;
    if (group.stream != nullptr && !group.is_stepping) Begin(group);
  }
}

Arrival StreamPool::Deliver(const std::deque<int>::iterator& ready) {
  const int index = *ready;
  ready_.erase(ready);
  Group& group = groups_[index];
  group.announced = group.stream != nullptr;
  return {index, group.first_copy, group.copies, group.announced ? &group.referee->step() : nullptr};
}

std::shared_ptr<ClientStream> StreamPool::Receive(absl::Time deadline) {
  while (status_.ok()) {
    if (absl::Now() >= next_watch_) {
      status_ = Watch();
      next_watch_ = absl::Now() + kWatchPeriod;
      if (!status_.ok()) break;
    }
    std::shared_ptr<ClientStream> stream = server_->Next(std::min(deadline, next_watch_));
    if (stream != nullptr || deadline <= next_watch_) return stream;
  }
  return nullptr;
}

std::shared_ptr<ClientStream> StreamPool::Await() {
  while (status_.ok() && !StopRequested()) {
    if (std::shared_ptr<ClientStream> stream = Receive(absl::Now() + kWatchPeriod)) return stream;
  }
  status_.Update(absl::CancelledError("stopped while waiting for the environments"));
  return nullptr;
}

void StreamPool::Handle(const std::shared_ptr<ClientStream>& stream) {
  const auto known = group_of_.find(stream.get());
  const std::optional<int> index = known == group_of_.end() ? std::nullopt : std::optional(known->second);
  if (stream->request() == nullptr) {
    Drop(*stream, index, absl::OkStatus());
  } else if (const absl::Status status = index ? Continue(*index) : Admit(stream); !status.ok()) {
    Drop(*stream, index, status);
  }
}

absl::Status StreamPool::CheckJoin(const v1::PlayRequest& request) {
  const auto check = [&]() -> absl::Status {
    if (request.has_failure()) return absl::AbortedError(request.failure().message());
    if (!request.has_join()) return absl::InvalidArgumentError("the first message must be a Join");
    v1::EnvironmentSpec spec = request.join().spec();
    ABSL_RETURN_IF_ERROR(Validate(spec));
    ABSL_RETURN_IF_ERROR(CheckGroupSize(spec, request.join().copies()));
    if (!options_.wants_state) spec.clear_state();
    if (spec_.observations().empty()) spec_ = spec;
    return ExpectSameSpec(spec_, spec);
  };
  return WithContext(check(), "environment '" + options_.env.name() + "'");
}

absl::Status StreamPool::Admit(const std::shared_ptr<ClientStream>& stream) {
  ABSL_RETURN_IF_ERROR(CheckJoin(*stream->request()));
  ABSL_ASSIGN_OR_RETURN(const int index, Place(stream->request()->join()));
  Group& group = groups_[index];
  group.stream = stream;
  group_of_[stream.get()] = index;

  v1::PlayResponse& response = stream->response();
  for (int copy = 0; copy < group.copies; ++copy) response.add_seeds(ClientSeed(Seed(group.first_copy + copy)));
  response.mutable_actions()->resize(sizeof(int32_t) * group.copies * spec_.agent_count() * ActionWords(spec_));
  response.set_render(options_.render && group.first_copy == options_.first_copy);
  Begin(group);
  return absl::OkStatus();
}

void StreamPool::Begin(Group& group) {
  group.referee = std::make_unique<Referee>(options_.env, spec_, group.first_copy, group.copies);
  group.must_restart = false;
  SendCommands(group);
}

absl::Status StreamPool::Continue(int index) {
  Group& group = groups_[index];
  group.is_stepping = false;
  const v1::PlayRequest& request = *group.stream->request();
  if (request.has_failure()) {
    const int copy = std::clamp(request.failure().copy(), 0, group.copies - 1);
    return absl::AbortedError(absl::StrCat(group.referee->Where(copy), ": ", request.failure().message()));
  }
  if (!request.has_steps()) return absl::InvalidArgumentError("every message after the first must be Steps");
  if (group.stream->response().render() && request.steps().has_rendering()) {
    group.referee->step().rendering = request.steps().rendering();
  }
  ABSL_RETURN_IF_ERROR(ReadSteps(request.steps(), spec_, *group.referee));
  OnSteps(*group.referee);
  group.stream->response().clear_seeds();
  if (group.must_restart) {
    Begin(group);
  } else {
    ready_.push_back(index);
  }
  return absl::OkStatus();
}

void StreamPool::SendCommands(Group& group) {
  group.stream->response().set_commands(AsBytes(group.referee->commands()));
  group.is_stepping = true;
  group.stream->Answer();
}

void StreamPool::Drop(ClientStream& stream, std::optional<int> index, const absl::Status& reason) {
  stream.Close(reason);
  status_.Update(OnLoss(index, reason));
  if (!index) return;
  group_of_.erase(&stream);
  Group& group = groups_[*index];
  group = {.first_copy = group.first_copy, .copies = group.copies, .announced = group.announced};
  if (group.announced) ready_.push_back(*index);
}

}  // namespace reprise
