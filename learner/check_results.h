// INVALID_ARGUMENT, naming the field, for what no actor or evaluator of an environment could have sent.
#ifndef LEARNER_CHECK_RESULTS_H_
#define LEARNER_CHECK_RESULTS_H_

#include "absl/status/status.h"
#include "reprise/v1/learner.pb.h"

namespace reprise {

// Its moments are left to CheckMoments, which knows the model.
absl::Status CheckReport(const v1::Report& report, const v1::EnvironmentSpec& spec);
absl::Status CheckEvaluation(const v1::Evaluation& evaluation, const v1::EnvironmentSpec& spec);

}  // namespace reprise

#endif  // LEARNER_CHECK_RESULTS_H_
