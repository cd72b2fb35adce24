#ifndef ACTOR_ACTING_EVALUATION_H_
#define ACTOR_ACTING_EVALUATION_H_

#include <cstdint>

#include "absl/types/span.h"
#include "reprise/v1/learner.pb.h"
#include "reprise/v1/tensor.pb.h"

namespace reprise {

// From episodes to their evaluation. Against an opponent, the trained side had `seats[e % seats.size()]` in episode e.
// Without one `seats` is empty.
v1::Evaluation Summarize(absl::Span<const v1::Episode> episodes, const v1::EnvironmentSpec& spec,
                         absl::Span<const int32_t> seats);

}  // namespace reprise

#endif  // ACTOR_ACTING_EVALUATION_H_
