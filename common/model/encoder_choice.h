// Which kind of encoder an observation key gets, from its space and the settings.
#ifndef COMMON_MODEL_ENCODER_CHOICE_H_
#define COMMON_MODEL_ENCODER_CHOICE_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "reprise/v1/config.pb.h"
#include "reprise/v1/tensor.pb.h"

namespace reprise {

enum class EncoderKind : uint8_t { kSharedMlp, kMlp, kPixels, kGrid, kEmbedding, kLookback };

// An array read as [planes, height, width, channels]. Channels that come first are planes, and a look-back window's
// steps are its height.
struct Axes {
  int planes = 1;
  int height = 1;
  int width = 1;
  int channels = 1;

  int cells() const { return height * width; }
  // Values in a cell.
  int depth() const { return planes * channels; }
  // The index of a cell's `value`th value.
  int Element(int cell, int value) const { return (value / channels * cells() + cell) * channels + value % channels; }
};

struct EncoderChoice {
  EncoderKind kind = EncoderKind::kSharedMlp;
  // An MLP or an embedding sees one cell.
  Axes axes;
  v1::EncoderConfig config;
};

// Whether an entry of `model.encoders` stands for that key.
bool Covers(std::string_view entry, std::string_view key);

// Refuses a kind that does not fit the key.
absl::StatusOr<EncoderChoice> ChooseEncoder(const v1::ModelConfig& config, const v1::ObservationSpec& spec);

}  // namespace reprise

#endif  // COMMON_MODEL_ENCODER_CHOICE_H_
