#ifndef COMMON_MODEL_PLAN_H_
#define COMMON_MODEL_PLAN_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/kernels/backend.h"
#include "reprise/v1/config.pb.h"
#include "reprise/v1/tensor.pb.h"

namespace reprise {

// The shape of the network, and where each of its tensors lies in one flat float32 buffer.
//
//   quantities, categories, previous action -> dense ---+            +-> dense -> value
//                                                       +-> core ----+
//   each image -> three convolutions -> dense ----------+            +-> dense -> advantages
struct ModelPlan {
  static absl::StatusOr<ModelPlan> Create(const v1::ModelConfig& config, const v1::EnvironmentSpec& spec);

  struct Tensor {
    std::string name;
    std::vector<int64_t> shape;
    int64_t offset = 0;
    int64_t size = 0;
  };

  // A dense layer is the case of size 1. A convolution's weight is [outputs, size, size, inputs].
  struct Layer {
    int64_t outputs = 0;
    int64_t inputs = 0;
    int64_t size = 1;
    int64_t stride = 1;
    int64_t weight = 0;
    int64_t bias = 0;
  };

  // One observation key, or the previous action, within the row of flat features.
  struct Feature {
    static constexpr int kPreviousAction = -1;

    int key = 0;
    v1::DataType type = v1::DATA_TYPE_INT32;
    int elements = 0;
    int column = 0;
    std::vector<int32_t> categories;
    bool normalized = false;
  };

  struct Image {
    int key = 0;
    int height = 0;
    int width = 0;
    int channels = 1;
    std::vector<Layer> convolutions;
    Layer dense;
  };

  struct Core {
    kernels::Cell cell = kernels::Cell::kLstm;
    Layer input;
    Layer recurrent;
  };

  struct Head {
    Layer hidden;
    Layer output;
  };

  // The same seed gives the same values.
  std::vector<float> InitialValues(uint64_t seed) const;
  // Per agent. 0 without a core.
  int64_t StateWidth() const { return core ? kernels::StateWidth(core->cell, core->recurrent.inputs) : 0; }

  v1::ModelConfig config;
  v1::EnvironmentSpec spec;

  std::vector<Feature> features;
  // The flat encoder has a few more inputs, always zero, so that its rows are aligned.
  int feature_count = 0;
  std::optional<Layer> flat;
  // Each feature's mean, what rounding took from that, and its scale, all as long as the flat encoder's input. They
  // have no gradient, but belong to every version of the weights.
  int64_t means = 0;
  int64_t mean_remainders = 0;
  int64_t scales = 0;

  std::vector<Image> images;
  std::optional<Core> core;
  Head value;
  Head advantage;

  std::vector<Tensor> tensors;
  int64_t size = 0;
};

}  // namespace reprise

#endif  // COMMON_MODEL_PLAN_H_
