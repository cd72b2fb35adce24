#ifndef COMMON_CONFIG_IDLE_KEYS_H_
#define COMMON_CONFIG_IDLE_KEYS_H_

#include <string>
#include <vector>

#include "reprise/v1/config.pb.h"

namespace reprise {

// A key that differs from its default, but has no effect because of another key.
struct IdleKey {
  std::string name;
  std::string cause;
  // Goes after "applies only".
  std::string needs;
};

// `config` has its defaults filled in.
std::vector<IdleKey> IdleKeys(const v1::RunConfig& config);

}  // namespace reprise

#endif  // COMMON_CONFIG_IDLE_KEYS_H_
