// What a built-in environment implements. To add one, write a file in builtin/ and list it in builtin/list.h.
#ifndef ACTOR_ENVS_ENVIRONMENT_H_
#define ACTOR_ENVS_ENVIRONMENT_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "actor/envs/arguments.h"
#include "actor/envs/environment_pool.h"
#include "common/base/seed.h"

namespace reprise {

// One copy's part of its group's step, written in place. At each step the rewards start at 0 and the standings at
// running. The rest keeps what was last written, and the mask starts as all legal. All agents are present at a reset,
// and one that ends is absent from the next step on.
class CopyStep {
 public:
  // `failure` receives the first error.
  CopyStep(const v1::EnvironmentSpec& spec, Timestep& step, int copy, absl::Status& failure);

  // [A, ...]
  template <typename T>
  T* observation(int key = 0) const {
    return reinterpret_cast<T*>(observations_[key]);
  }
  // Null if the run has no use for it.
  template <typename T>
  T* state() const {
    return reinterpret_cast<T*>(state_);
  }
  // [A, MaskWidth]
  absl::Span<uint8_t> legal() const { return legal_; }
  // [A]
  absl::Span<uint8_t> present() const { return present_; }
  absl::Span<float> rewards() const { return reward_; }
  absl::Span<uint8_t> standings() const { return standing_; }

  void Pay(float reward, int agent = 0) const { reward_[agent] = reward; }
  void End(v1::Standing standing, int agent = 0) const { standing_[agent] = standing; }
  void Wait(int agent) const { standing_[agent] = v1::STANDING_WAITING; }
  void AddInfo(std::string name, double value) const { infos_->push_back({copy_, std::move(name), value}); }
  // Ends the run.
  void Fail(std::string_view message) const { failure_->Update(absl::AbortedError(message)); }
  bool failed() const { return !failure_->ok(); }

 private:
  std::vector<std::byte*> observations_;
  std::byte* state_ = nullptr;
  absl::Span<uint8_t> legal_;
  absl::Span<uint8_t> present_;
  absl::Span<float> reward_;
  absl::Span<uint8_t> standing_;
  std::vector<Timestep::Info>* infos_;
  absl::Status* failure_;
  int copy_;
};

// The same numbers from one seed in every process.
class Random {
 public:
  explicit Random(uint64_t seed) : seed_(seed) {}

  // From 0 to count - 1.
  int Below(int count) { return static_cast<int>(((Bits() >> 32) * count) >> 32); }
  // In [0, 1).
  float Uniform() { return static_cast<float>(Bits() >> 40) * 0x1p-24F; }

 private:
  uint64_t Bits() { return DeriveSeed(seed_, draws_++); }

  uint64_t seed_;
  uint64_t draws_ = 0;
};

// One copy.
class Environment {
 public:
  virtual ~Environment() = default;

  // Once, before the first reset. `index` is run-wide, and `random` already follows from `seed`.
  virtual void Start(int index, uint64_t seed, bool evaluation, const CopyStep& out) {}
  virtual void Reset(Random& random, const CopyStep& out) = 0;
  // `actions` is [A, ActionWords], and legal for the agents that are running.
  virtual void Step(absl::Span<const int32_t> actions, Random& random, const CopyStep& out) = 0;
  // Adds the infos of the episode that just ended, or that the step limit cut.
  virtual void Report(const CopyStep& out) const {}
  // Shows the latest step, or nothing.
  virtual std::optional<v1::Rendering> Render(const CopyStep& step) const { return std::nullopt; }
};

struct EnvironmentKind {
  v1::EnvironmentSpec spec;
  std::function<std::unique_ptr<Environment>()> make;
};

// One agent that sees one array, named "observation". With `categories`, each element takes that many values.
v1::EnvironmentSpec SingleAgentSpec(int actions, v1::DataType type, const std::vector<int64_t>& shape,
                                    int categories = 0);

v1::Rendering TextRendering(std::string_view text);

}  // namespace reprise

#endif  // ACTOR_ENVS_ENVIRONMENT_H_
