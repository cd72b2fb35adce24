#ifndef ACTOR_ENVS_POOL_OPTIONS_H_
#define ACTOR_ENVS_POOL_OPTIONS_H_

#include <cstdint>
#include <string>

#include "common/base/seed.h"
#include "reprise/v1/config.pb.h"

namespace reprise {

struct PoolOptions {
  v1::EnvConfig env;
  // `remote` clients bring as many as they like instead.
  int copies = 1;
  // The run-wide index of the first.
  int first_copy = 0;
  uint64_t seed = 0;
  bool evaluation = false;
  // Without it the spec has no state, even if the environment has one.
  bool wants_state = false;
  bool render = false;
  // Whether Python hosts share this process's terminal, so that breakpoints work.
  bool foreground = false;
  // Where `remote` environments dial in.
  std::string listen_address;
};

// The seed of the copy with that run-wide index. It does not depend on how copies are spread over processes.
inline uint64_t CopySeed(const PoolOptions& options, uint64_t copy) {
  return DeriveSeed(DeriveSeed(options.seed, options.evaluation ? 1 : 0), copy);
}

}  // namespace reprise

#endif  // ACTOR_ENVS_POOL_OPTIONS_H_
