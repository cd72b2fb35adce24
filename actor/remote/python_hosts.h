#ifndef ACTOR_REMOTE_PYTHON_HOSTS_H_
#define ACTOR_REMOTE_PYTHON_HOSTS_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "actor/envs/pool_options.h"
#include "common/process/private_folder.h"
#include "common/process/subprocess.h"

namespace reprise {

// The part of a seed that the protocol carries: 31 bits, which every language and generator takes.
constexpr int32_t ClientSeed(uint64_t seed) { return static_cast<int32_t>(seed >> 33); }

// The child processes that run a pool's Python environments. Not thread-safe.
class PythonHosts {
 public:
  struct Host {
    int first_copy = 0;
    int copies = 0;
    std::unique_ptr<Subprocess> process;
  };

  // The hosts will dial `address`. `folder` takes their instructions.
  static absl::StatusOr<std::unique_ptr<PythonHosts>> Start(const PoolOptions& options, const PrivateFolder& folder,
                                                            const std::string& address);
  // Gives them a few seconds to close their environments, and then kills them. End their streams first.
  ~PythonHosts();

  const std::vector<Host>& hosts() const { return hosts_; }
  // An error if one has ended.
  absl::Status CheckAlive() const;
  // The error for a host whose stream broke, which says how it ended.
  absl::Status ExplainLoss(int host) const;

 private:
  explicit PythonHosts(std::string name);

  absl::Status Ended(const Host& host, const absl::Status& exit) const;
  void WaitForAll(absl::Duration timeout) const;

  const std::string name_;
  const std::string interpreter_;
  std::vector<Host> hosts_;
};

}  // namespace reprise

#endif  // ACTOR_REMOTE_PYTHON_HOSTS_H_
