#ifndef ACTOR_ENVS_ARGUMENTS_H_
#define ACTOR_ENVS_ARGUMENTS_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "reprise/v1/config.pb.h"

namespace reprise {

// Hands `env.args` to a built-in environment. A wrong value reads as the default, and Finish reports it.
class Arguments {
 public:
  explicit Arguments(const v1::EnvConfig& env) : env_(env) {}

  int Integer(const std::string& name, int otherwise, int least, int most);
  // Text as it is, and anything else as JSON.
  std::optional<std::string> Text(const std::string& name);
  // For an environment that cannot be described. Finish then reports this before all else.
  void Refuse(const absl::Status& reason);
  // The first wrong value, or an argument that nothing asked for.
  absl::Status Finish() const;

 private:
  const v1::EnvConfig& env_;
  std::vector<std::string> known_;
  absl::Status status_;
  absl::Status refusal_;
};

}  // namespace reprise

#endif  // ACTOR_ENVS_ARGUMENTS_H_
