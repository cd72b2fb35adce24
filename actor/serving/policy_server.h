#ifndef ACTOR_SERVING_POLICY_SERVER_H_
#define ACTOR_SERVING_POLICY_SERVER_H_

#include <cstdint>
#include <memory>
#include <unordered_map>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "actor/acting/stage.h"
#include "actor/remote/environment_server.h"
#include "actor/serving/client.h"

namespace reprise {

// Answers the clients of an EnvironmentServer with a stage's policies, greedily, in the order in which they ask. A
// client's fault ends only its own stream.
class PolicyServer {
 public:
  // Both must outlive it.
  PolicyServer(const Stage& stage, EnvironmentServer& streams, uint64_t seed)
      : stage_(stage), streams_(streams), seed_(seed) {}

  // Handles one message, unless the deadline comes first.
  void Serve(absl::Time deadline);

 private:
  struct Entry {
    std::unique_ptr<ServedClient> client;
    int64_t copies = 0;
    int64_t step_bytes = 0;
  };

  absl::Status Handle(const std::shared_ptr<ClientStream>& stream);
  absl::Status Admit(const std::shared_ptr<ClientStream>& stream);
  void Drop(ClientStream& stream, const absl::Status& reason);

  const Stage& stage_;
  EnvironmentServer& streams_;
  const uint64_t seed_;
  uint64_t joins_ = 0;
  std::unordered_map<const ClientStream*, Entry> clients_;
  // Over all clients.
  int64_t copies_ = 0;
  int64_t step_bytes_ = 0;
};

}  // namespace reprise

#endif  // ACTOR_SERVING_POLICY_SERVER_H_
