#ifndef ACTOR_SERVING_CLIENT_H_
#define ACTOR_SERVING_CLIENT_H_

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "actor/acting/player.h"
#include "actor/acting/stage.h"
#include "actor/envs/environment_pool.h"
#include "actor/envs/referee.h"
#include "actor/remote/environment_server.h"

namespace reprise {

// What a client's spec must come to, once the run's preprocessing has been applied to it.
v1::EnvironmentSpec ServedSpec(const Stage& stage);

// One stream that a trained policy answers, with the policy's memory of its copies. After any error the caller closes
// the stream.
class ServedClient {
 public:
  // Answers the stream's Join, whose spec and size must be valid. `stage` must outlive the client.
  static absl::StatusOr<std::unique_ptr<ServedClient>> Admit(const Stage& stage, std::shared_ptr<ClientStream> stream,
                                                             uint64_t seed);

  absl::Status Answer(const v1::Steps& steps);

 private:
  ServedClient(const v1::EnvConfig& env, std::shared_ptr<ClientStream> stream);

  void SendCommands();

  const std::shared_ptr<ClientStream> stream_;
  const v1::EnvironmentSpec spec_;
  Referee referee_;
  // The referee's steps, as the policy sees them.
  std::unique_ptr<EnvironmentPool> preprocessed_;
  std::unique_ptr<Player> player_;
};

}  // namespace reprise

#endif  // ACTOR_SERVING_CLIENT_H_
