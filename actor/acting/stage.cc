#include "actor/acting/stage.h"

#include "common/base/status.h"

namespace reprise {

absl::StatusOr<std::unique_ptr<Stage>> Stage::Open(const PoolOptions& environments, const v1::ModelConfig& model,
                                                   v1::Device device) {
  auto stage = std::make_unique<Stage>(Stage{.options = environments});
  ABSL_ASSIGN_OR_RETURN(stage->pool, OpenEnvironments(environments));
  ABSL_ASSIGN_OR_RETURN(stage->plan, ModelPlan::Create(model, stage->pool->spec()));
  ABSL_ASSIGN_OR_RETURN(stage->policy, Policy::Create(stage->plan, device));
  return stage;
}

}  // namespace reprise
