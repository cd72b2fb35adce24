#ifndef CLI_REPRISE_SURVEY_H_
#define CLI_REPRISE_SURVEY_H_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include "actor/envs/environment_pool.h"
#include "reprise/v1/tensor.pb.h"

namespace reprise::cli {

// What the steps of one copy show about an environment.
class Survey {
 public:
  // Steps from this one on are not compared with another survey's.
  static constexpr int64_t kComparedSteps = 200;

  explicit Survey(v1::EnvironmentSpec spec);

  // The first step, and each one after an episode's last, follows a reset.
  void Add(const Timestep& step);

  const v1::EnvironmentSpec& spec() const { return spec_; }
  int64_t steps() const { return steps_; }
  std::string Report() const;
  // `rerun` had the same seed and actions.
  std::vector<std::string> Warnings(const Survey& rerun) const;

 private:
  struct Range {
    void Add(double value);
    std::string Describe() const;

    int64_t count = 0;
    double sum = 0;
    double least = std::numeric_limits<double>::infinity();
    double most = -std::numeric_limits<double>::infinity();
  };
  struct Key {
    std::vector<std::byte> first;
    bool varies = false;
  };
  struct Agent {
    std::vector<int> keys;
    int64_t turns = 0;
    double earned = 0;
    Range returns;
    bool has_ended = false;  // In this episode.
    bool paid_after_end = false;
  };

  // Notes one value of the key, and folds it into `fingerprint`.
  void See(const Timestep& step, int key, int slot, int slots, size_t& fingerprint);
  void EndEpisode(const Timestep& step);

  v1::EnvironmentSpec spec_;
  std::vector<Key> keys_;  // Then any state.
  std::vector<Agent> agents_;
  std::map<std::string, Range> infos_;
  Range lengths_;
  int64_t steps_ = 0;
  int64_t length_ = -1;  // Of the episode so far, or -1 before its reset.
  int64_t truncated_ = 0;
  bool paid_ = false;
  std::vector<size_t> fingerprints_;
};

// Whether the episode of that copy goes on.
bool IsRunning(const Timestep& step, int copy, int agents);

}  // namespace reprise::cli

#endif  // CLI_REPRISE_SURVEY_H_
