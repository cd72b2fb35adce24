#include "actor/serving/policy_server.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/base/seed.h"
#include "common/base/status.h"
#include "common/spec/agents.h"
#include "common/spec/spec.h"

namespace reprise {
namespace {

// A Join of a few bytes makes the server set memory aside, so all clients together have a limit.
constexpr int64_t kMaxCopies = 1 << 16;
constexpr int64_t kMaxStepBytes = 512 << 20;

int64_t BytesOfOneCopy(const v1::EnvironmentSpec& spec) {
  int64_t bytes = MaskWidth(spec);
  for (const v1::ObservationSpec& observation : spec.observations()) bytes += TensorBytes(observation.tensor());
  return bytes * spec.agent_count();
}

}  // namespace

void PolicyServer::Serve(absl::Time deadline) {
  const std::shared_ptr<ClientStream> stream = streams_.Next(deadline);
  if (stream == nullptr) return;
  if (stream->request() == nullptr) return Drop(*stream, absl::OkStatus());
  if (const absl::Status status = Handle(stream); !status.ok()) Drop(*stream, status);
}

absl::Status PolicyServer::Handle(const std::shared_ptr<ClientStream>& stream) {
  const v1::PlayRequest& request = *stream->request();
  if (request.has_failure()) return absl::AbortedError(request.failure().message());
  const auto known = clients_.find(stream.get());
  if (known == clients_.end()) {
    return request.has_join() ? Admit(stream) : absl::InvalidArgumentError("the first message must be a Join");
  }
  if (!request.has_steps()) return absl::InvalidArgumentError("every message after the first must be Steps");
  return known->second.client->Answer(request.steps());
}

absl::Status PolicyServer::Admit(const std::shared_ptr<ClientStream>& stream) {
  const v1::Join& join = stream->request()->join();
  ABSL_RETURN_IF_ERROR(Validate(join.spec()));
  ABSL_RETURN_IF_ERROR(CheckGroupSize(join.spec(), join.copies()));
  // Resizing can also enlarge.
  const int64_t bytes = std::max(BytesOfOneCopy(join.spec()), BytesOfOneCopy(stage_.plan().spec));
  Entry entry{.copies = join.copies(), .step_bytes = join.copies() * bytes};
  if (copies_ + entry.copies > kMaxCopies || step_bytes_ + entry.step_bytes > kMaxStepBytes) {
    return absl::ResourceExhaustedError(absl::StrCat("the server has no room for ", entry.copies,
                                                     " more copies: it plays ", copies_, ", and takes at most ",
                                                     kMaxCopies, " with ", kMaxStepBytes >> 20, " MiB a step in all"));
  }
  ABSL_ASSIGN_OR_RETURN(entry.client, ServedClient::Admit(stage_, stream, DeriveSeed(seed_, joins_++)));
  copies_ += entry.copies;
  step_bytes_ += entry.step_bytes;
  clients_.emplace(stream.get(), std::move(entry));
  return absl::OkStatus();
}

void PolicyServer::Drop(ClientStream& stream, const absl::Status& reason) {
  stream.Close(reason);
  if (const auto left = clients_.extract(&stream)) {
    copies_ -= left.mapped().copies;
    step_bytes_ -= left.mapped().step_bytes;
  }
}

}  // namespace reprise
