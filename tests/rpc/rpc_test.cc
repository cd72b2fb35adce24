#include "common/rpc/rpc.h"

#include <grpcpp/generic/generic_stub.h>

#include <cstdlib>
#include <future>
#include <memory>
#include <string>
#include <utility>

#include "common/process/private_folder.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "reprise/v1/replay.grpc.pb.h"

namespace reprise::rpc {
namespace {

using ::testing::HasSubstr;

class EchoService final : public v1::ReplayService::Service {
  grpc::Status GetTable(grpc::ServerContext*, const v1::GetTableRequest* request,
                        v1::GetTableResponse* response) override {
    response->mutable_table()->set_name(request->table());
    return grpc::Status::OK;
  }
};

absl::StatusOr<std::string> Echo(const std::string& address, const std::string& text) {
  grpc::ClientContext context;
  v1::GetTableRequest request;
  request.set_table(text);
  v1::GetTableResponse response;
  const grpc::Status status = v1::ReplayService::NewStub(Connect(address))->GetTable(&context, request, &response);
  if (!status.ok()) return FromGrpc(status);
  return response.table().name();
}

// gRPC installs no headers for its own services, so their messages are sent and read as serialised bytes.
std::string CallWithBytes(const std::string& address, const char* method, const std::string& request_bytes) {
  const std::shared_ptr<grpc::Channel> channel = Connect(address);
  grpc::ClientContext context;
  const grpc::Slice slice(request_bytes);
  grpc::ByteBuffer response;
  std::promise<grpc::Status> status;
  const grpc::ByteBuffer request(&slice, 1);
  grpc::GenericStub(channel).UnaryCall(&context, method, {}, &request, &response,
                                       [&](grpc::Status outcome) { status.set_value(std::move(outcome)); });
  EXPECT_EQ(FromGrpc(status.get_future().get()), absl::OkStatus());
  grpc::Slice whole;
  if (!response.DumpToSingleSlice(&whole).ok()) return "";
  return {whole.begin(), whole.end()};
}

class RpcTest : public ::testing::Test {
 protected:
  EchoService service_;
  EchoService second_service_;
  std::unique_ptr<Server> server_ = Server::Start("127.0.0.1:0", &service_).value();
};

TEST_F(RpcTest, HealthAnswers) {
  // Field 1, status, is 1: SERVING.
  EXPECT_EQ(CallWithBytes(server_->address(), "/grpc.health.v1.Health/Check", ""), "\x08\x01");
}

TEST_F(RpcTest, ReflectionListsAndDescribesTheService) {
  const char* const method = "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo";
  // Field 7 is list_services, and field 4 is file_containing_symbol.
  EXPECT_THAT(CallWithBytes(server_->address(), method, "\x3a\x01*"), HasSubstr("reprise.v1.ReplayService"));
  EXPECT_THAT(CallWithBytes(server_->address(), method, "\x22\x18reprise.v1.ReplayService"), HasSubstr("InsertBlock"));
}

TEST_F(RpcTest, AUsedPortIsRefused) {
  EXPECT_THAT(Server::Start(server_->address(), &second_service_).status().message(), HasSubstr("in use"));
  EXPECT_EQ(Echo(server_->address(), "still here").value(), "still here");
}

TEST_F(RpcTest, AUsedSocketIsRefused) {
  const std::unique_ptr<PrivateFolder> folder = PrivateFolder::Create().value();
  const std::string address = folder->SocketAddress("socket");
  const std::unique_ptr<Server> first = Server::Start(address, &second_service_).value();
  EchoService third_service;
  EXPECT_THAT(Server::Start(address, &third_service).status().message(), HasSubstr("in use"));
  EXPECT_EQ(Echo(address, "still here").value(), "still here");
}

TEST_F(RpcTest, ALargeMessageRoundTrips) {
  const std::string text((64 << 20) + 1, 'x');
  EXPECT_TRUE(Echo(server_->address(), text).value() == text);
}

TEST_F(RpcTest, ProxyVariablesAreIgnored) {
  // A server of the test's own stands in for the proxy. It speaks no HTTP/1, so a call through it would fail.
  const std::unique_ptr<Server> proxy = Server::Start("127.0.0.1:0", &second_service_).value();
  const std::string url = "http://" + proxy->address();
  for (const char* name : {"grpc_proxy", "https_proxy", "http_proxy"}) setenv(name, url.c_str(), 1);
  for (const char* name : {"no_grpc_proxy", "no_proxy"}) unsetenv(name);
  EXPECT_EQ(Echo(server_->address(), "direct").value_or("failed"), "direct");
}

TEST(Statuses, KeepTheirCodeAndMessage) {
  EXPECT_EQ(FromGrpc(ToGrpc(absl::DataLossError("gone"))), absl::DataLossError("gone"));
  EXPECT_EQ(FromGrpc(ToGrpc(absl::OkStatus())), absl::OkStatus());
}

}  // namespace
}  // namespace reprise::rpc
