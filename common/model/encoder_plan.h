// Which encoder each of a network's inputs gets, and the encoders' layers.
#ifndef COMMON_MODEL_ENCODER_PLAN_H_
#define COMMON_MODEL_ENCODER_PLAN_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/model/encoder_choice.h"
#include "common/model/layout.h"
#include "reprise/v1/config.pb.h"
#include "reprise/v1/tensor.pb.h"

namespace reprise {

// One column of the tape, as one network reads it.
struct Source {
  static constexpr int kNotAKey = -1;

  int column = 0;
  // Elements from one slot to the next. More than the spec's only for an action that is shorter than another agent's.
  int64_t stride = 0;
  // What is read of each slot.
  v1::ObservationSpec spec;
  // Which of the environment's observations it is, with the state after the last. The previous action, the agent's id
  // and presence are none: they go through the core with the shared MLP, and are never normalised.
  int key = kNotAKey;
  // A central network's one slot holds this many agents' observations end to end. They go to the shared MLP.
  int repeats = 1;
};

// A Source within an encoder.
struct Reading {
  // Of all its repeats.
  int64_t elements() const;

  Source source;
  Axes axes;
  bool normalized = false;
  // In an MLP's row of features.
  int first_feature = 0;
};

// A row of features as a first layer reads it: an MLP's, a whole grid, or one step of a look-back window.
struct FeatureRow {
  static constexpr int32_t kPadding = -1;

  // Those from `used` on are always zero, so that rows are aligned.
  int64_t size = 0;
  int64_t used = 0;
  // Each feature's mean, what rounding took from that, and its scale. They have no gradient, but belong to every
  // version of the weights.
  int64_t means = 0;
  int64_t mean_remainders = 0;
  int64_t scales = 0;
  // Not for an MLP: the element that each feature comes from, and for one-hots the value that sets it.
  std::vector<int32_t> elements;
  std::vector<int32_t> categories;
};

// One encoder. Members that its kind has no use for are empty.
struct EncoderPart {
  EncoderKind kind = EncoderKind::kSharedMlp;
  v1::Route route = v1::ROUTE_CORE;
  int64_t width = 0;
  // Only the shared MLP has several.
  std::vector<Reading> readings;
  FeatureRow features;
  // What the first convolution sees: a grid with its padding, or the patches of pixels.
  Axes picture;
  std::vector<LayerPlan> convolutions;
  std::vector<LayerPlan> dense;
  CorePlan lookback;
  // An embedding's rows, [categories of all elements, width].
  int64_t table = 0;
};

struct EncoderPlan {
  // Of the encoders' outputs side by side. 0 if there are none on that route.
  int64_t Width(v1::Route route) const;
  // The keys that are read as pixels, which are stacked and stored compressed.
  std::vector<int> PixelKeys() const;

  // Those of single keys in the order of the keys, and then the shared MLPs.
  std::vector<EncoderPart> parts;
  int stacked_frames = 1;
  bool has_core = false;
  // In standard deviations.
  float clip = 0;
};

struct EncoderOptions {
  // Starts the name of each tensor.
  std::string prefix;
  int64_t width = 0;
  int stacked_frames = 1;
};

// Without a core in `config`, routes still differ only in where their outputs lie.
absl::StatusOr<EncoderPlan> PlanEncoders(const v1::ModelConfig& config, const EncoderOptions& options,
                                         absl::Span<const Source> sources, Layout& layout);

// Refuses an entry of `model.encoders` that names no key of the environment.
absl::Status CheckEncoderKeys(const v1::ModelConfig& config, const v1::EnvironmentSpec& spec);

// A line for each encoder, such as "image: uint8[84, 84] x 4 -> cnn 32, 64, 64 -> 256 -> core".
std::vector<std::string> Describe(const EncoderPlan& plan);

}  // namespace reprise

#endif  // COMMON_MODEL_ENCODER_PLAN_H_
