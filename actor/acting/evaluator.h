#ifndef ACTOR_ACTING_EVALUATOR_H_
#define ACTOR_ACTING_EVALUATOR_H_

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "actor/acting/stage.h"
#include "reprise/v1/learner.pb.h"

namespace reprise {

class RemotePool;

// Scores parameters as a run's `eval` keys say.
class Evaluator {
 public:
  // Sees each step of an evaluation's first episode, with its rendering.
  using Watcher = std::function<absl::Status(const Timestep& step)>;

  static absl::StatusOr<Evaluator> Open(const v1::RunConfig& config, uint64_t seed, Watcher watcher = nullptr);
  // On an actor's clients, which must outlive it. Each Score restarts them, also after an error.
  static absl::StatusOr<Evaluator> Borrow(const v1::RunConfig& config, uint64_t seed, RemotePool& clients);

  const v1::EnvironmentSpec& spec() const { return stage_->plan().spec; }

  // On episodes that no earlier call has seen. CANCELLED once `give_up` is true; after any error it is of no more use.
  // After `seconds`, it ends as soon as every copy has played as many episodes as the slowest is about to.
  absl::StatusOr<v1::Evaluation> Score(absl::Span<const float> parameters, absl::FunctionRef<bool()> give_up,
                                       double seconds = std::numeric_limits<double>::infinity());

 private:
  Evaluator(v1::EvalConfig config, std::unique_ptr<Stage> stage, uint64_t seed, Watcher watcher)
      : config_(std::move(config)), stage_(std::move(stage)), seed_(seed), watcher_(std::move(watcher)) {}

  static absl::StatusOr<Evaluator> Create(std::unique_ptr<Stage> stage, uint64_t seed, Watcher watcher);
  absl::Status FindOpponent();
  void Seat(int episode, absl::Span<int32_t> seats) const;

  v1::EvalConfig config_;
  std::unique_ptr<Stage> stage_;
  uint64_t seed_;
  Watcher watcher_;
  RemotePool* borrowed_ = nullptr;
  // In self-play: the seats that the trained side takes in turn, and who has the others.
  std::vector<int32_t> own_seats_;
  int32_t opponent_ = Performer::kRandom;
};

}  // namespace reprise

#endif  // ACTOR_ACTING_EVALUATOR_H_
