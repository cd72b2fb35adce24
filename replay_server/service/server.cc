#include "replay_server/service/server.h"

#include "common/base/status.h"
#include "common/rpc/rpc.h"
#include "replay_server/service/insert_call.h"
#include "replay_server/service/sample_call.h"
#include "replay_server/snapshot/snapshot_folder.h"
#include "replay_server/table/table_set.h"
#include "reprise/v1/replay.grpc.pb.h"

namespace reprise::replay {
namespace {

grpc::ServerUnaryReactor* Finish(grpc::CallbackServerContext* context, const absl::Status& status) {
  grpc::ServerUnaryReactor* const reactor = context->DefaultReactor();
  reactor->Finish(rpc::ToGrpc(status));
  return reactor;
}

class Service final : public v1::ReplayService::CallbackService {
 public:
  // `snapshots` may be null.
  Service(TableSet& tables, SnapshotFolder* snapshots) : tables_(tables), snapshots_(snapshots) {}

 private:
  grpc::ServerUnaryReactor* CreateTable(grpc::CallbackServerContext* context, const v1::CreateTableRequest* request,
                                        v1::CreateTableResponse*) override {
    return Finish(context, tables_.Create(request->table()));
  }

  grpc::ServerUnaryReactor* GetTable(grpc::CallbackServerContext* context, const v1::GetTableRequest* request,
                                     v1::GetTableResponse* response) override {
    const absl::StatusOr<v1::GetTableResponse> table = tables_.Describe(request->table());
    if (table.ok()) *response = *table;
    return Finish(context, table.status());
  }

  grpc::ServerUnaryReactor* ListTables(grpc::CallbackServerContext* context, const v1::ListTablesRequest*,
                                       v1::ListTablesResponse* response) override {
    for (const TableSet::Entry& entry : tables_.List()) *response->add_tables() = entry.Describe();
    return Finish(context, absl::OkStatus());
  }

  grpc::ServerBidiReactor<v1::InsertRequest, v1::InsertResponse>* Insert(grpc::CallbackServerContext*) override {
    return std::make_shared<InsertCall>(tables_)->Start();
  }

  grpc::ServerBidiReactor<v1::SampleRequest, v1::SampleResponse>* Sample(grpc::CallbackServerContext*) override {
    return std::make_shared<SampleCall>(tables_)->Start();
  }

  grpc::ServerUnaryReactor* UpdatePriorities(grpc::CallbackServerContext* context,
                                             const v1::UpdatePrioritiesRequest* request,
                                             v1::UpdatePrioritiesResponse*) override {
    const absl::StatusOr<Table*> table = tables_.Find(request->table());
    return Finish(context, table.ok() ? (*table)->UpdatePriorities(request->update()) : table.status());
  }

  grpc::ServerUnaryReactor* DeleteItems(grpc::CallbackServerContext* context, const v1::DeleteItemsRequest* request,
                                        v1::DeleteItemsResponse* response) override {
    const absl::StatusOr<Table*> table = tables_.Find(request->table());
    const absl::StatusOr<int64_t> deleted = table.ok() ? (*table)->Delete(*request) : table.status();
    response->set_deleted_items(deleted.value_or(0));
    return Finish(context, deleted.status());
  }

  grpc::ServerUnaryReactor* Snapshot(grpc::CallbackServerContext* context, const v1::SnapshotRequest*,
                                     v1::SnapshotResponse* response) override {
    if (snapshots_ == nullptr) {
      return Finish(context, absl::FailedPreconditionError("it was started without a snapshot folder"));
    }
    grpc::ServerUnaryReactor* const reactor = context->DefaultReactor();
    snapshots_->Request([reactor, response](const absl::StatusOr<v1::SnapshotResponse>& saved) {
      if (saved.ok()) *response = *saved;
      reactor->Finish(rpc::ToGrpc(saved.status()));
    });
    return reactor;
  }

  TableSet& tables_;
  SnapshotFolder* const snapshots_;
};

class GrpcServer final : public Server {
 public:
  absl::Status Open(const ServerOptions& options) {
    if (!options.snapshot_folder.empty()) {
      ABSL_ASSIGN_OR_RETURN(snapshots_, SnapshotFolder::Open(options.snapshot_folder, options.snapshot_every, tables_));
    }
    for (const v1::TableSpec& table : options.tables) {
      const absl::Status status = tables_.Create(table);
      if (snapshots_ != nullptr && absl::IsFailedPrecondition(status)) {
        return WithContext(status, "the snapshot in " + options.snapshot_folder.string() + " does not fit");
      }
      ABSL_RETURN_IF_ERROR(status);
    }
    service_ = std::make_unique<Service>(tables_, snapshots_.get());
    ABSL_ASSIGN_OR_RETURN(server_, rpc::Server::Start(options.address, service_.get()));
    address_ = server_->address();
    return absl::OkStatus();
  }

  const std::string& address() const override { return address_; }

  absl::Status Stop() override {
    server_.reset();  // First, so that every block that was acknowledged is saved.
    return snapshots_ == nullptr ? absl::OkStatus() : snapshots_->SaveChanges();
  }

 private:
  // Each uses those before it.
  TableSet tables_;
  std::unique_ptr<SnapshotFolder> snapshots_;
  std::unique_ptr<Service> service_;
  std::unique_ptr<rpc::Server> server_;
  std::string address_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const ServerOptions& options) {
  auto server = std::make_unique<GrpcServer>();
  ABSL_RETURN_IF_ERROR(server->Open(options));
  return server;
}

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const std::string& address) {
  return Start(ServerOptions{.address = address});
}

}  // namespace reprise::replay
