#ifndef REPLAY_SERVER_SERVICE_SERVER_H_
#define REPLAY_SERVER_SERVICE_SERVER_H_

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "reprise/v1/replay.pb.h"

namespace reprise::replay {

struct ServerOptions {
  // HOST:PORT or unix:PATH.
  std::string address;
  // Created, as by CreateTable, after the snapshot is restored.
  std::vector<v1::TableSpec> tables;
  // If set, the shard starts from the newest snapshot in this folder, and keeps its two newest there.
  std::filesystem::path snapshot_folder;
  // From the end of one snapshot to the start of the next. One that fails is reported on standard error.
  absl::Duration snapshot_every = absl::Minutes(10);
};

// A shard in this process.
class Server {
 public:
  // DATA_LOSS, naming the file, if the newest snapshot is damaged.
  static absl::StatusOr<std::unique_ptr<Server>> Start(const ServerOptions& options);
  // With no tables and no snapshots.
  static absl::StatusOr<std::unique_ptr<Server>> Start(const std::string& address);
  // Cancels the calls that are waiting. It takes no snapshot.
  virtual ~Server() = default;

  // With the real port if 0 was asked for.
  virtual const std::string& address() const = 0;
  // Stops serving and then, with a snapshot folder, saves what has changed. After an error it may be called again.
  virtual absl::Status Stop() = 0;
};

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_SERVICE_SERVER_H_
