// The client's connection to one shard, and its single calls.
#ifndef REPLAY_SERVER_CLIENT_SHARD_H_
#define REPLAY_SERVER_CLIENT_SHARD_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "reprise/v1/replay.grpc.pb.h"

namespace reprise::replay {

inline constexpr absl::Duration kRetryPause = absl::Milliseconds(20);

// Whether the shard may only be down, or not have its table yet.
bool IsTransient(const absl::Status& status);

// Each call is tried again while it fails transiently, for up to `timeout`. Errors name the shard.
class Shard {
 public:
  explicit Shard(std::string address);

  absl::Status CreateTable(const v1::TableSpec& table, absl::Duration timeout) const;
  absl::StatusOr<v1::GetTableResponse> GetTable(const std::string& table, absl::Duration timeout) const;
  absl::Status UpdatePriorities(const v1::UpdatePrioritiesRequest& request, absl::Duration timeout) const;

  v1::ReplayService::Stub& stub() const { return *stub_; }
  // For messages.
  std::string name() const { return "replay shard " + address_; }

 private:
  std::string address_;
  std::unique_ptr<v1::ReplayService::Stub> stub_;
};

struct ShardedTable {
  // Waits for the table on every shard, and checks that their layouts agree.
  static absl::StatusOr<ShardedTable> Open(const std::vector<std::string>& addresses, const std::string& table,
                                           absl::Duration timeout);

  std::vector<Shard> shards;
  v1::TableSpec spec;  // The first shard's.
};

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_CLIENT_SHARD_H_
