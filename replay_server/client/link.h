#ifndef REPLAY_SERVER_CLIENT_LINK_H_
#define REPLAY_SERVER_CLIENT_LINK_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "common/base/status.h"
#include "replay_server/client/client_call.h"
#include "replay_server/client/shard.h"

namespace reprise::replay {

// A stream to one shard that is opened again when it breaks. It has no thread: its owner calls Maintain after
// `on_end`, and by next_attempt(). Not thread-safe.
template <typename Request, typename Response>
class Link {
 public:
  using Call = ClientCall<Request, Response>;

  // `open` gives each call's first request. The owner must have handled all earlier responses before a Maintain, and
  // then none of an old call follows it. The link gives up when the shard has been out of reach for `patience`.
  Link(std::string name, absl::Duration patience, std::function<Request()> open, Call::Hooks hooks)
      : name_(std::move(name)), patience_(patience), open_(std::move(open)), hooks_(std::move(hooks)) {}

  // An error is final.
  absl::Status Maintain(absl::Time now) {
    if (call_ == nullptr) {
      if (now < next_attempt_) return absl::OkStatus();
      next_attempt_ = absl::InfiniteFuture();
      Request first = open_();
      call_ = std::make_unique<Call>(hooks_);
      Send(std::move(first));
      return absl::OkStatus();
    }
    const std::optional<absl::Status> outcome = call_->outcome();
    if (!outcome) return absl::OkStatus();
    call_.reset();
    if (trouble_.ok()) failing_since_ = now;
    trouble_ = WithContext(outcome->ok() ? absl::UnavailableError("it ended the call") : *outcome, name_);
    next_attempt_ = now + kRetryPause;
    return IsTransient(trouble_) && now - failing_since_ < patience_ ? absl::OkStatus() : trouble_;
  }

  // The owner calls it for a response: the shard is in reach.
  void Heard() { trouble_ = absl::OkStatus(); }

  // Between calls, requests are dropped.
  void Send(std::shared_ptr<const Request> request) {
    if (call_ != nullptr) call_->Send(std::move(request));
  }
  void Send(Request request) { Send(std::make_shared<const Request>(std::move(request))); }
  size_t unsent() const { return call_ == nullptr ? 0 : call_->unsent(); }

  absl::Time next_attempt() const { return next_attempt_; }
  // Why the shard is out of reach, or else its name followed by `state`.
  std::string Describe(std::string_view state) const {
    return trouble_.ok() ? absl::StrCat(name_, " ", state) : std::string(trouble_.message());
  }

 private:
  const std::string name_;
  const absl::Duration patience_;
  const std::function<Request()> open_;
  const Call::Hooks hooks_;
  std::unique_ptr<Call> call_;
  absl::Time next_attempt_ = absl::InfinitePast();
  absl::Status trouble_;
  absl::Time failing_since_;
};

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_CLIENT_LINK_H_
