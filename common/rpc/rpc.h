// The one place where gRPC servers and channels are set up. An address is `HOST:PORT` or `unix:PATH`.
#ifndef COMMON_RPC_RPC_H_
#define COMMON_RPC_RPC_H_

#include <grpcpp/channel.h>
#include <grpcpp/impl/service_type.h>
#include <grpcpp/server.h>

#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace reprise::rpc {

// In either direction.
inline constexpr int kMaxMessageBytes = 512 << 20;

// A running server, with health and reflection services.
class Server {
 public:
  // `service` must outlive the server. Fails if the address is in use.
  static absl::StatusOr<std::unique_ptr<Server>> Start(const std::string& address, grpc::Service* service);
  // Gives calls a moment, cancels them, and waits until their handlers have finished.
  ~Server();

  // With the real port if 0 was asked for.
  const std::string& address() const { return address_; }

 private:
  Server(std::unique_ptr<grpc::Server> server, std::string address);

  std::unique_ptr<grpc::Server> server_;
  std::string address_;
};

// A channel with a connection of its own.
std::shared_ptr<grpc::Channel> Connect(const std::string& address);

// Cuts a very long message short.
grpc::Status ToGrpc(const absl::Status& status);
absl::Status FromGrpc(const grpc::Status& status);

}  // namespace reprise::rpc

#endif  // COMMON_RPC_RPC_H_
