#include "replay_server/service/server.h"

#include "common/base/status.h"
#include "common/rpc/rpc.h"
#include "replay_server/service/insert_call.h"
#include "replay_server/service/sample_call.h"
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
  grpc::ServerUnaryReactor* CreateTable(grpc::CallbackServerContext* context, const v1::CreateTableRequest* request,
                                        v1::CreateTableResponse*) override {
    return Finish(context, tables_.Create(request->table()));
  }

  grpc::ServerUnaryReactor* GetTable(grpc::CallbackServerContext* context, const v1::GetTableRequest* request,
                                     v1::GetTableResponse* response) override {
    const absl::StatusOr<Table*> table = tables_.Find(request->table());
    if (table.ok()) *response = (*table)->Describe();
    return Finish(context, table.status());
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

  TableSet tables_;
};

class GrpcServer final : public Server {
 public:
  absl::Status Listen(const std::string& address) {
    ABSL_ASSIGN_OR_RETURN(server_, rpc::Server::Start(address, &service_));
    return absl::OkStatus();
  }

  const std::string& address() const override { return server_->address(); }

 private:
  Service service_;
  std::unique_ptr<rpc::Server> server_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const std::string& address) {
  auto server = std::make_unique<GrpcServer>();
  ABSL_RETURN_IF_ERROR(server->Listen(address));
  return server;
}

}  // namespace reprise::replay
