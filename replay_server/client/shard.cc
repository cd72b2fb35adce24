#include "replay_server/client/shard.h"

#include <algorithm>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/time/clock.h"
#include "common/base/status.h"
#include "common/rpc/rpc.h"
#include "replay_server/client/tables.h"
#include "replay_server/format/table_format.h"

namespace reprise::replay {
namespace {

absl::Status Retry(absl::Duration timeout, absl::FunctionRef<grpc::Status(grpc::ClientContext*)> call) {
  const absl::Time deadline = absl::Now() + timeout;
  while (true) {
    grpc::ClientContext context;
    // The last attempt gets time to fail for its real reason.
    context.set_deadline(absl::ToChronoTime(std::max(deadline, absl::Now() + absl::Seconds(1))));
    absl::Status status = rpc::FromGrpc(call(&context));
    if (!IsTransient(status) || absl::Now() >= deadline) return status;
    absl::SleepFor(kRetryPause);
  }
}

}  // namespace

bool IsTransient(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsCancelled(status) || absl::IsNotFound(status);
}

Shard::Shard(std::string address)
    : address_(std::move(address)), stub_(v1::ReplayService::NewStub(rpc::Connect(address_))) {}

absl::Status Shard::CreateTable(const v1::TableSpec& table, absl::Duration timeout) const {
  v1::CreateTableRequest request;
  *request.mutable_table() = table;
  v1::CreateTableResponse response;
  const auto call = [&](grpc::ClientContext* context) { return stub_->CreateTable(context, request, &response); };
  return WithContext(Retry(timeout, call), name());
}

absl::StatusOr<v1::GetTableResponse> Shard::GetTable(const std::string& table, absl::Duration timeout) const {
  v1::GetTableRequest request;
  request.set_table(table);
  v1::GetTableResponse response;
  const auto call = [&](grpc::ClientContext* context) { return stub_->GetTable(context, request, &response); };
  ABSL_RETURN_IF_ERROR(WithContext(Retry(timeout, call), name()));
  return response;
}

absl::Status Shard::UpdatePriorities(const v1::UpdatePrioritiesRequest& request, absl::Duration timeout) const {
  v1::UpdatePrioritiesResponse response;
  const auto call = [&](grpc::ClientContext* context) { return stub_->UpdatePriorities(context, request, &response); };
  return WithContext(Retry(timeout, call), name());
}

absl::StatusOr<ShardedTable> ShardedTable::Open(const std::vector<std::string>& addresses, const std::string& table,
                                                absl::Duration timeout) {
  if (addresses.empty()) return absl::InvalidArgumentError("no replay shard was given");
  const absl::Time deadline = absl::Now() + timeout;
  ShardedTable sharded;
  for (const std::string& address : addresses) {
    const Shard& shard = sharded.shards.emplace_back(address);
    ABSL_ASSIGN_OR_RETURN(const v1::GetTableResponse response, shard.GetTable(table, deadline - absl::Now()));
    if (sharded.shards.size() == 1) sharded.spec = response.table();
    ABSL_RETURN_IF_ERROR(WithContext(ExpectSameLayout(response.table(), sharded.spec), shard.name()));
  }
  return sharded;
}

absl::Status CreateTable(const std::string& address, const v1::TableSpec& table, absl::Duration timeout) {
  return Shard(address).CreateTable(table, timeout);
}

absl::StatusOr<v1::GetTableResponse> GetTable(const std::string& address, const std::string& table,
                                              absl::Duration timeout) {
  return Shard(address).GetTable(table, timeout);
}

}  // namespace reprise::replay
