#include "common/model/encoders.h"

#include <ATen/ops/cat.h>

#include <optional>
#include <utility>
#include <vector>

#include "common/kernels/portable/row_kernel.h"
#include "common/model/features.h"
#include "common/model/layers.h"

namespace reprise {
namespace {

class MlpEncoder : public Encoder {
 public:
  MlpEncoder(const EncoderPart& part, float clip, const Parameters& parameters) : features_(part, clip, parameters) {
    for (const LayerPlan& layer : part.dense) layers_.emplace_back(parameters, layer, Dense::kHidden);
  }

  const at::Tensor& Forward(const Inputs& inputs, bool /*keep*/) override {
    const at::Tensor* x = &features_.Read(inputs);
    for (Dense& layer : layers_) x = &layer.Forward(*x);
    return *x;
  }

  void Backward(const at::Tensor& dy, Stream& side) override {
    const at::Tensor* gradient = &dy;
    for (size_t i = layers_.size() - 1; i > 0; --i) gradient = &layers_[i].Backward(*gradient, side);
    layers_[0].BackwardToWeights(*gradient);
  }

 private:
  FlatFeatures features_;
  std::vector<Dense> layers_;
};

class ConvolutionalEncoder : public Encoder {
 public:
  // Pixels are Inputs::frames[`frames`].
  ConvolutionalEncoder(const EncoderPart& part, float clip, size_t frames, const Parameters& parameters)
      : frames_(frames),
        convolutions_(parameters, part.convolutions, part.picture.height, part.picture.width),
        dense_(parameters, part.dense[0], Dense::kHidden) {
    if (part.kind == EncoderKind::kGrid) grid_.emplace(part, clip, parameters);
  }

  const at::Tensor& Forward(const Inputs& inputs, bool /*keep*/) override {
    return dense_.Forward(convolutions_.Forward(grid_ ? grid_->Read(inputs) : inputs.frames[frames_]));
  }

  void Backward(const at::Tensor& dy, Stream& side) override { convolutions_.Backward(dense_.Backward(dy, side)); }

 private:
  const size_t frames_;
  std::optional<GatheredFeatures> grid_;
  Convolutions convolutions_;
  Dense dense_;
};

class EmbeddingEncoder : public Encoder {
 public:
  EmbeddingEncoder(const EncoderPart& part, const Parameters& parameters) : part_(part), parameters_(parameters) {
    std::vector<int32_t> starts = {0};
    for (const int32_t count : part.readings[0].source.spec.categories()) starts.push_back(starts.back() + count);
    elements_ = static_cast<int>(starts.size()) - 1;
    table_size_ = starts.back() * part.width;
    starts_ = parameters.device.Integers(starts);
  }

  const at::Tensor& Forward(const Inputs& inputs, bool /*keep*/) override {
    const Device& device = parameters_.device;
    const int64_t rows = inputs.tape.size();
    device.Reuse(chosen_, {elements_, rows}, at::kInt);
    device.Reuse(sums_, {rows, part_.width}, at::kFloat);
    const at::Tensor& y =
        device.compute_type() == at::kFloat ? sums_ : device.Reuse(y_, sums_.sizes(), device.compute_type());
    device.backend().Run(
        {kernels::Embed{.tape = inputs.tape,
                        .values = static_cast<const int32_t*>(inputs.columns[part_.readings[0].source.column]),
                        .elements = elements_,
                        .starts = starts_.const_data_ptr<int32_t>(),
                        .table = parameters_.values.const_data_ptr<float>() + part_.table,
                        .chosen = chosen_.mutable_data_ptr<int32_t>(),
                        .sums = sums_.mutable_data_ptr<float>(),
                        .out = AsMatrix(y)}});
    return y;
  }

  void Backward(const at::Tensor& dy, Stream& /*side*/) override {
    constexpr int kTeamsOnCuda = 128;
    const at::Tensor gradient = parameters_.gradients.narrow(0, part_.table, table_size_).zero_();
    parameters_.device.backend().Run({kernels::EmbedGradient{.chosen = chosen_.const_data_ptr<int32_t>(),
                                                             .elements = elements_,
                                                             .teams = dy.is_cuda() ? kTeamsOnCuda : 1,
                                                             .dy = AsMatrix(dy),
                                                             .gradient = gradient.mutable_data_ptr<float>()}});
  }

 private:
  const EncoderPart& part_;
  const Parameters& parameters_;
  int elements_;
  int64_t table_size_;
  at::Tensor starts_, chosen_, sums_, y_;
};

// Each slot's window is a sequence of its own.
class LookbackEncoder : public Encoder {
 public:
  LookbackEncoder(const EncoderPart& part, float clip, const Parameters& parameters)
      : device_(parameters.device),
        steps_(part.readings[0].axes.height),
        state_width_(part.lookback.StateWidth()),
        features_(part, clip, parameters),
        core_(parameters, part.lookback) {}

  const at::Tensor& Forward(const Inputs& inputs, bool keep) override {
    const int64_t slots = inputs.tape.size();
    device_.Reuse(first_, {steps_, slots}, at::kByte).zero_();
    device_.Reuse(before_, {slots, state_width_}, at::kFloat).zero_();
    device_.Reuse(after_, before_.sizes(), at::kFloat);
    const StatePassage state{.before = before_.const_data_ptr<float>(), .after = after_.mutable_data_ptr<float>()};
    last_ = core_.Forward(features_.Read(inputs), first_, state, keep).narrow(0, (steps_ - 1) * slots, slots);
    return last_;
  }

  void Backward(const at::Tensor& dy, Stream& side) override {
    const int64_t slots = dy.size(0);
    device_.Reuse(dy_, {steps_ * slots, dy.size(1)}, device_.compute_type()).zero_();
    dy_.narrow(0, (steps_ - 1) * slots, slots).copy_(dy);
    core_.Backward(dy_, side);
  }

 private:
  const Device& device_;
  const int64_t steps_;
  const int64_t state_width_;
  GatheredFeatures features_;
  RecurrentCore core_;
  at::Tensor first_, before_, after_, last_, dy_;
};

class JoinedEncoder : public Encoder {
 public:
  JoinedEncoder(const Device& device, std::vector<std::unique_ptr<Encoder>> parts)
      : device_(device), parts_(std::move(parts)), outputs_(parts_.size()), gradients_(parts_.size()) {}

  const at::Tensor& Forward(const Inputs& inputs, bool keep) override {
    int64_t width = 0;
    for (size_t i = 0; i < parts_.size(); ++i) {
      outputs_[i] = parts_[i]->Forward(inputs, keep);
      width += outputs_[i].size(1);
    }
    device_.Reuse(joined_, {inputs.tape.size(), width}, device_.compute_type());
    return at::cat_out(joined_, outputs_, 1);
  }

  void Backward(const at::Tensor& dy, Stream& side) override {
    int64_t column = 0;
    for (size_t i = 0; i < parts_.size(); ++i) {
      const int64_t width = outputs_[i].size(1);
      device_.Reuse(gradients_[i], outputs_[i].sizes(), device_.compute_type()).copy_(dy.narrow(1, column, width));
      parts_[i]->Backward(gradients_[i], side);
      column += width;
    }
  }

 private:
  const Device& device_;
  std::vector<std::unique_ptr<Encoder>> parts_;
  std::vector<at::Tensor> outputs_;
  std::vector<at::Tensor> gradients_;
  at::Tensor joined_;
};

std::unique_ptr<Encoder> MakePart(const EncoderPart& part, float clip, size_t frames, const Parameters& parameters) {
  if (part.kind == EncoderKind::kEmbedding) return std::make_unique<EmbeddingEncoder>(part, parameters);
  if (part.kind == EncoderKind::kLookback) return std::make_unique<LookbackEncoder>(part, clip, parameters);
  if (part.convolutions.empty()) return std::make_unique<MlpEncoder>(part, clip, parameters);
  return std::make_unique<ConvolutionalEncoder>(part, clip, frames, parameters);
}

}  // namespace

std::unique_ptr<Encoder> MakeEncoder(const EncoderPlan& plan, v1::Route route, const Parameters& parameters) {
  std::vector<std::unique_ptr<Encoder>> parts;
  size_t frames = 0;
  for (const EncoderPart& part : plan.parts) {
    if (part.route == route) parts.push_back(MakePart(part, plan.clip, frames, parameters));
    if (part.kind == EncoderKind::kPixels) ++frames;
  }
  if (parts.empty()) return nullptr;
  if (parts.size() == 1) return std::move(parts[0]);
  return std::make_unique<JoinedEncoder>(parameters.device, std::move(parts));
}

}  // namespace reprise
