#ifndef ACTOR_ACTING_EVALUATOR_H_
#define ACTOR_ACTING_EVALUATOR_H_

#include <cstdint>
#include <limits>
#include <memory>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "actor/acting/stage.h"
#include "reprise/v1/learner.pb.h"

namespace reprise {

// Scores parameters as a run's `eval` keys say. Every copy plays a share of the episodes that is fixed in advance:
// taking the first to end would favour short ones.
class Evaluator {
 public:
  static absl::StatusOr<Evaluator> Open(const v1::RunConfig& config, uint64_t seed);

  const v1::EnvironmentSpec& spec() const { return stage_->plan.spec; }

  // On episodes that no earlier call has seen. CANCELLED once `give_up` is true; after any error it is of no more use.
  // After `seconds`, it ends as soon as every copy has played as many episodes as the slowest is about to.
  absl::StatusOr<v1::Evaluation> Score(absl::Span<const float> parameters, absl::FunctionRef<bool()> give_up,
                                       double seconds = std::numeric_limits<double>::infinity());

 private:
  Evaluator(v1::EvalConfig config, std::unique_ptr<Stage> stage, uint64_t seed)
      : config_(std::move(config)), stage_(std::move(stage)), seed_(seed) {}

  v1::EvalConfig config_;
  std::unique_ptr<Stage> stage_;
  uint64_t seed_;
};

}  // namespace reprise

#endif  // ACTOR_ACTING_EVALUATOR_H_
