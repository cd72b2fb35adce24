// The client's connection to one shard, and its single calls.
#ifndef REPLAY_SERVER_CLIENT_SHARD_H_
#define REPLAY_SERVER_CLIENT_SHARD_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/time/time.h"
#include "common/base/status.h"
#include "reprise/v1/replay.grpc.pb.h"

namespace reprise::replay {

inline constexpr absl::Duration kRetryPause = absl::Milliseconds(20);

// Whether the shard may only be down, or not have its table yet.
bool IsTransient(const absl::Status& status);

// Each call is tried again while it fails transiently, for up to `timeout`. Errors name the shard.
class Shard {
 public:
  explicit Shard(std::string address);

  template <typename Request, typename Response>
  absl::StatusOr<Response> Call(grpc::Status (v1::ReplayService::Stub::*method)(grpc::ClientContext*, const Request&,
                                                                                Response*),
                                const Request& request, absl::Duration timeout) const {
    Response response;
    ABSL_RETURN_IF_ERROR(
        Retry(timeout, [&](grpc::ClientContext* context) { return (*stub_.*method)(context, request, &response); }));
    return response;
  }

  v1::ReplayService::Stub& stub() const { return *stub_; }
  // For messages.
  std::string name() const { return "replay shard " + address_; }

 private:
  absl::Status Retry(absl::Duration timeout, absl::FunctionRef<grpc::Status(grpc::ClientContext*)> call) const;

  std::string address_;
  std::unique_ptr<v1::ReplayService::Stub> stub_;
};

// Waits for the table named by `wanted` on every shard, checks that their layouts agree, and returns the first one's
// spec. Where the table is only declared, it is taken to have another shard's columns, or else those of `wanted`. If
// nothing has any, they are waited for. Columns in `wanted` must be the table's.
absl::StatusOr<v1::TableSpec> FindTable(const std::vector<Shard>& shards, const v1::TableSpec& wanted,
                                        absl::Time deadline);

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_CLIENT_SHARD_H_
