// How the acting loop sees environments, wherever they run.
#ifndef ACTOR_ENVS_ENVIRONMENT_POOL_H_
#define ACTOR_ENVS_ENVIRONMENT_POOL_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "reprise/v1/environment.pb.h"
#include "reprise/v1/tensor.pb.h"

namespace reprise {

// One step of a group of N copies with A agent slots each. An episode is over when no present agent is running; its
// final observation is a step like any other.
//
// An agent is present from its first observation to its last, where it is terminated or truncated, and absent after
// that. In a turn-based game it is waiting between its turns: it may be paid, but its observation and mask mean
// nothing. No agent is waiting once the episode is over.
struct Timestep {
  struct Info {
    int copy = 0;
    std::string name;
    double value = 0;
  };

  std::vector<std::vector<std::byte>> observations;  // For each key, [N, A, ...]. Then any state, [N, ...].
  std::vector<uint8_t> legal;                        // [N, A, MaskWidth], 0 or 1.
  std::vector<uint8_t> present;                      // [N, A], 0 or 1.
  std::vector<uint8_t> standing;                     // [N, A], a v1::Standing.
  std::vector<float> reward;                         // [N, A], paid for the action before; 0 after a reset.
  // The numeric `info` values of the copies whose episode is over.
  std::vector<Info> infos;
  // Of the run's copy 0, if PoolOptions::render is set.
  std::optional<v1::Rendering> rendering;
};

// A group that is waiting for actions, or has left.
struct Arrival {
  int group = 0;
  // The run-wide index of its first copy, and how many it has.
  int first_copy = 0;
  int copies = 0;
  // Valid until Act. Null if the group has left, which only `remote` ones do.
  const Timestep* step = nullptr;
};

// Groups of environment copies. A group's first step follows a reset of all its copies. Every step has been checked
// against the spec, and episodes are truncated at the step limit. Not thread-safe.
class EnvironmentPool {
 public:
  virtual ~EnvironmentPool() = default;

  virtual const v1::EnvironmentSpec& spec() const = 0;
  // Groups are numbered from 0. `remote` pools grow as clients join.
  virtual int group_count() const = 0;

  // The group that has waited longest, or just `group` if that is given; nothing if none arrives in time. An error,
  // such as an environment's exception or a NaN, names the environment, copy and step, and is final.
  virtual absl::StatusOr<std::optional<Arrival>> Next(absl::Duration timeout, std::optional<int> group) = 0;

  // Answers an arrival, without waiting for the step. `actions` is [N, A, ActionWords]. Copies whose episode is over
  // are reset instead, and their actions are ignored.
  virtual void Act(int group, absl::Span<const int32_t> actions) = 0;
  // Answers an arrival by resetting all its copies.
  virtual void Reset(int group) = 0;
};

}  // namespace reprise

#endif  // ACTOR_ENVS_ENVIRONMENT_POOL_H_
