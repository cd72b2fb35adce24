#ifndef ACTOR_REMOTE_ENVIRONMENT_SERVER_H_
#define ACTOR_REMOTE_ENVIRONMENT_SERVER_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "reprise/v1/environment.pb.h"

namespace reprise {

// One client's stream. From when EnvironmentServer::Next returns it until Answer or Close, it is the caller's.
class ClientStream {
 public:
  virtual ~ClientStream() = default;

  // Null if the client has gone. Close the stream then.
  virtual const v1::PlayRequest* request() const = 0;
  virtual v1::PlayResponse& response() = 0;
  // Sends the response, without waiting. Next will return the stream once more.
  virtual void Answer() = 0;
  virtual void Close(const absl::Status& status) = 0;
};

// EnvironmentService as a queue of clients that wait for an answer. It holds one message a client, and knows nothing
// of their meaning. For use by one thread. Destroying it ends every stream with OK.
class EnvironmentServer {
 public:
  static absl::StatusOr<std::unique_ptr<EnvironmentServer>> Start(const std::string& address);
  virtual ~EnvironmentServer() = default;

  virtual const std::string& address() const = 0;
  // The client that has waited longest, or null at the deadline.
  virtual std::shared_ptr<ClientStream> Next(absl::Time deadline) = 0;
};

}  // namespace reprise

#endif  // ACTOR_REMOTE_ENVIRONMENT_SERVER_H_
