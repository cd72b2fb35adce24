#ifndef REPLAY_SERVER_SERVICE_SERVER_H_
#define REPLAY_SERVER_SERVICE_SERVER_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace reprise::replay {

// A shard in this process. It starts with no tables.
class Server {
 public:
  // `address` is HOST:PORT or unix:PATH.
  static absl::StatusOr<std::unique_ptr<Server>> Start(const std::string& address);
  // Cancels the calls that are waiting.
  virtual ~Server() = default;

  // With the real port if 0 was asked for.
  virtual const std::string& address() const = 0;
};

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_SERVICE_SERVER_H_
