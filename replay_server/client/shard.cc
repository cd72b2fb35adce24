#include "replay_server/client/shard.h"

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "common/rpc/rpc.h"
#include "replay_server/client/tables.h"
#include "replay_server/format/settings.h"

namespace reprise::replay {
namespace {

using Stub = v1::ReplayService::Stub;

absl::StatusOr<v1::GetTableResponse> GetTable(const Shard& shard, const std::string& table, absl::Duration timeout) {
  v1::GetTableRequest request;
  request.set_table(table);
  return shard.Call(&Stub::GetTable, request, timeout);
}

absl::StatusOr<std::vector<v1::TableSpec>> GetSpecs(const std::vector<Shard>& shards, const std::string& table,
                                                    absl::Time deadline) {
  std::vector<v1::TableSpec> specs;
  for (const Shard& shard : shards) {
    ABSL_ASSIGN_OR_RETURN(const v1::GetTableResponse response, GetTable(shard, table, deadline - absl::Now()));
    specs.push_back(response.table());
  }
  return specs;
}

}  // namespace

bool IsTransient(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsCancelled(status) || absl::IsNotFound(status);
}

Shard::Shard(std::string address)
    : address_(std::move(address)), stub_(v1::ReplayService::NewStub(rpc::Connect(address_))) {}

absl::Status Shard::Retry(absl::Duration timeout, absl::FunctionRef<grpc::Status(grpc::ClientContext*)> call) const {
  const absl::Time deadline = absl::Now() + timeout;
  while (true) {
    grpc::ClientContext context;
    // The last attempt gets time to fail for its real reason.
    context.set_deadline(absl::ToChronoTime(std::max(deadline, absl::Now() + absl::Seconds(1))));
    const absl::Status status = rpc::FromGrpc(call(&context));
    if (!IsTransient(status) || absl::Now() >= deadline) return WithContext(status, name());
    absl::SleepFor(kRetryPause);
  }
}

absl::StatusOr<v1::TableSpec> FindTable(const std::vector<Shard>& shards, const v1::TableSpec& wanted,
                                        absl::Time deadline) {
  if (shards.empty()) return absl::InvalidArgumentError("no replay shard was given");
  ABSL_ASSIGN_OR_RETURN(std::vector<v1::TableSpec> specs, GetSpecs(shards, wanted.name(), deadline));
  while (!HasColumns(wanted) && std::ranges::none_of(specs, HasColumns)) {
    if (absl::Now() >= deadline) return NoColumnsYet(wanted);
    absl::SleepFor(kRetryPause);
    ABSL_ASSIGN_OR_RETURN(specs, GetSpecs(shards, wanted.name(), deadline));
  }
  const auto with_columns = std::ranges::find_if(specs, HasColumns);
  const v1::TableSpec source = with_columns == specs.end() ? wanted : *with_columns;
  for (size_t i = 0; i < shards.size(); ++i) {
    if (!HasColumns(specs[i])) specs[i] = WithColumns(specs[i], source);
    ABSL_RETURN_IF_ERROR(WithContext(ExpectSameLayout(specs[i], specs[0]), shards[i].name()));
  }
  if (HasColumns(wanted)) {
    ABSL_RETURN_IF_ERROR(ExpectSameLayout(specs[0], WithColumns(specs[0], wanted)));
  }
  return specs[0];
}

absl::Status CreateTable(const std::string& address, const v1::TableSpec& table, absl::Duration timeout) {
  v1::CreateTableRequest request;
  *request.mutable_table() = table;
  return Shard(address).Call(&Stub::CreateTable, request, timeout).status();
}

absl::StatusOr<v1::GetTableResponse> GetTable(const std::string& address, const std::string& table,
                                              absl::Duration timeout) {
  return GetTable(Shard(address), table, timeout);
}

absl::StatusOr<v1::ListTablesResponse> ListTables(const std::string& address, absl::Duration timeout) {
  return Shard(address).Call(&Stub::ListTables, v1::ListTablesRequest(), timeout);
}

absl::Status UpdatePriorities(const std::string& address, const v1::UpdatePrioritiesRequest& request,
                              absl::Duration timeout) {
  return Shard(address).Call(&Stub::UpdatePriorities, request, timeout).status();
}

absl::StatusOr<int64_t> DeleteItems(const std::string& address, const v1::DeleteItemsRequest& request,
                                    absl::Duration timeout) {
  ABSL_ASSIGN_OR_RETURN(const auto response, Shard(address).Call(&Stub::DeleteItems, request, timeout));
  return response.deleted_items();
}

absl::StatusOr<v1::SnapshotResponse> Snapshot(const std::string& address, absl::Duration timeout) {
  return Shard(address).Call(&Stub::Snapshot, v1::SnapshotRequest(), timeout);
}

}  // namespace reprise::replay
