#ifndef CLI_REPRISE_CHECK_ENV_H_
#define CLI_REPRISE_CHECK_ENV_H_

#include <cstdint>

#include "absl/status/status.h"
#include "reprise/v1/config.pb.h"

namespace reprise::cli {

// Plays `steps` random legal steps of one copy in the foreground, and prints what it saw and what looks wrong. Then it
// checks that the seed repeats, and times as many copies as an actor has. An error is one that would end a run.
absl::Status CheckEnv(const v1::RunConfig& config, int64_t steps);

}  // namespace reprise::cli

#endif  // CLI_REPRISE_CHECK_ENV_H_
