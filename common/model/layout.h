// Where each of a model's tensors lies in one flat float32 buffer, and what it starts as.
#ifndef COMMON_MODEL_LAYOUT_H_
#define COMMON_MODEL_LAYOUT_H_

#include <cstdint>
#include <string>
#include <vector>

#include "common/kernels/backend.h"

namespace reprise {

struct TensorPlan {
  std::string name;
  std::vector<int64_t> shape;
  int64_t offset = 0;
  int64_t size = 0;
  // Its values start uniformly within `spread` of `center`.
  float center = 0;
  float spread = 0;
};

// A dense layer is the case of size 1. A convolution's weight is [outputs, size, size, inputs].
struct LayerPlan {
  int64_t outputs = 0;
  int64_t inputs = 0;
  int64_t size = 1;
  int64_t stride = 1;
  int64_t weight = 0;
  int64_t bias = 0;
};

// An LSTM or a GRU.
struct CorePlan {
  kernels::Cell cell = kernels::Cell::kLstm;
  LayerPlan input;
  LayerPlan recurrent;

  int64_t width() const { return recurrent.inputs; }
  int64_t StateWidth() const { return kernels::StateWidth(cell, width()); }
};

class Layout {
 public:
  // Returns its offset.
  int64_t AddTensor(std::string name, std::vector<int64_t> shape, float center = 0, float spread = 0);
  // NAME.weight and NAME.bias, which start as PyTorch's do, times `gain`.
  LayerPlan AddLayer(const std::string& name, LayerPlan layer, float gain = 1);
  CorePlan AddCore(const std::string& name, kernels::Cell cell, int64_t inputs, int64_t width);

  const std::vector<TensorPlan>& tensors() const { return tensors_; }
  int64_t size() const { return size_; }

  // The same seed gives the same values.
  std::vector<float> InitialValues(uint64_t seed) const;

 private:
  std::vector<TensorPlan> tensors_;
  std::vector<CorePlan> cores_;
  int64_t size_ = 0;
};

}  // namespace reprise

#endif  // COMMON_MODEL_LAYOUT_H_
