#include "actor/remote/python_pool.h"

#include "absl/strings/str_cat.h"
#include "actor/remote/python_hosts.h"
#include "actor/remote/stream_pool.h"
#include "common/base/status.h"
#include "common/process/private_folder.h"

namespace reprise {
namespace {

class PythonPool final : public StreamPool {
 public:
  explicit PythonPool(const PoolOptions& options) : StreamPool(options) {}
  // The streams end first, then the hosts, then their folder.
  ~PythonPool() override {
    groups_.clear();
    server_.reset();
  }

  absl::Status Start() {
    ABSL_ASSIGN_OR_RETURN(folder_, PrivateFolder::Create());
    ABSL_ASSIGN_OR_RETURN(server_, EnvironmentServer::Start(folder_->SocketAddress("environments")));
    ABSL_ASSIGN_OR_RETURN(hosts_, PythonHosts::Start(options_, *folder_, server_->address()));
    groups_.resize(hosts_->hosts().size());
    while (status_.ok() && client_count() < group_count()) {
      if (const std::shared_ptr<ClientStream> stream = Await()) Handle(stream);
    }
    return status_;
  }

 private:
  absl::Status Watch() override { return hosts_->CheckAlive(); }

  absl::StatusOr<int> Place(const v1::Join& join) override {
    if (join.host() < 0 || join.host() >= group_count() || groups_[join.host()].copies > 0) {
      return absl::InvalidArgumentError(absl::StrCat("host ", join.host(), " was not expected"));
    }
    groups_[join.host()] = {.first_copy = hosts_->hosts()[join.host()].first_copy, .copies = join.copies()};
    return join.host();
  }

  uint64_t Seed(int copy) override { return CopySeed(options_, copy); }

  absl::Status OnLoss(std::optional<int> group, const absl::Status& reason) override {
    return reason.ok() && group ? hosts_->ExplainLoss(*group) : reason;
  }

  std::unique_ptr<PrivateFolder> folder_;
  std::unique_ptr<PythonHosts> hosts_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<EnvironmentPool>> OpenPythonPool(const PoolOptions& options) {
  auto pool = std::make_unique<PythonPool>(options);
  ABSL_RETURN_IF_ERROR(pool->Start());
  return pool;
}

}  // namespace reprise
