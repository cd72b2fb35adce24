#ifndef CLI_REPRISE_SERVE_H_
#define CLI_REPRISE_SERVE_H_

#include <string>

#include "absl/status/status.h"

namespace reprise::cli {

struct ServeArguments {
  std::string run_directory;
  std::string listen_address = "127.0.0.1:0";
  bool latest = false;
};

// Answers environments with a run's policy until the process is asked to stop.
absl::Status Serve(const ServeArguments& arguments);

}  // namespace reprise::cli

#endif  // CLI_REPRISE_SERVE_H_
