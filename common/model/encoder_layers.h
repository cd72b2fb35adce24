// The layers of each kind of encoder, and the names of their tensors. docs/models.md lists both.
#ifndef COMMON_MODEL_ENCODER_LAYERS_H_
#define COMMON_MODEL_ENCODER_LAYERS_H_

#include "absl/status/status.h"
#include "common/model/encoder_plan.h"
#include "common/model/layout.h"
#include "reprise/v1/config.pb.h"

namespace reprise {

// Completes a part that has its kind, route, width, readings and cell. Refuses one with too many features.
absl::Status AddLayers(const v1::ModelConfig& config, const EncoderOptions& options, EncoderPart& part, Layout& layout);

}  // namespace reprise

#endif  // COMMON_MODEL_ENCODER_LAYERS_H_
