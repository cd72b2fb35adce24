#include "actor/remote/simulators.h"

#include <csignal>
#include <iostream>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/base/status.h"

namespace reprise {
namespace {

constexpr int kMaxFailures = 5;
constexpr absl::Duration kPausePerFailure = absl::Milliseconds(200);

}  // namespace

Simulators::Simulators(const RemoteArguments& arguments, int actor, const std::string& address) {
  for (int process = 0; process < arguments.processes; ++process) {
    const std::string index = absl::StrCat("REPRISE_INDEX=", actor * arguments.processes + process);
    slots_.push_back(
        {.options = {.arguments = arguments.command, .environment = {"REPRISE_ADDRESS=" + address, index}}});
  }
}

Simulators::~Simulators() {
  WaitForAll(absl::Milliseconds(500));
  for (const Slot& slot : slots_) {
    if (slot.process != nullptr) kill(-slot.process->pid(), SIGTERM);
  }
  WaitForAll(absl::Seconds(3));
}

void Simulators::WaitForAll(absl::Duration timeout) const {
  const absl::Time deadline = absl::Now() + timeout;
  for (const Slot& slot : slots_) {
    if (slot.process != nullptr) slot.process->Wait(deadline - absl::Now());
  }
}

absl::Status Simulators::Tend(absl::Time last_progress) {
  const absl::Time now = absl::Now();
  for (Slot& slot : slots_) {
    if (const auto exit = slot.process == nullptr ? std::nullopt : slot.process->Wait(absl::ZeroDuration())) {
      slot.process = nullptr;
      slot.failures = last_progress > slot.start_time ? 0 : slot.failures + 1;
      slot.start_time = now + slot.failures * kPausePerFailure;
      const std::string ending(exit->ok() ? "exited" : exit->message());
      if (slot.failures == kMaxFailures) {
        return absl::AbortedError(absl::StrCat("env.args.command ended ", kMaxFailures,
                                               " times in a row without finishing an episode. It last ", ending,
                                               ", and its output is above"));
      }
      std::cerr << "env.args.command " + ending + ", and is started again\n";
    }
    if (slot.process != nullptr || now < slot.start_time) continue;
    absl::StatusOr<std::unique_ptr<Subprocess>> started = Subprocess::Start(slot.options);
    ABSL_RETURN_IF_ERROR(WithContext(started.status(), "env.args.command"));
    slot.process = *std::move(started);
    slot.start_time = now;
  }
  return absl::OkStatus();
}

}  // namespace reprise
