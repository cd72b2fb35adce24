#include "common/model/inputs.h"

#include "common/kernels/portable/row_kernel.h"

namespace reprise {

static_assert(int{kernels::kRunning} == v1::STANDING_RUNNING && int{kernels::kTerminated} == v1::STANDING_TERMINATED &&
              int{kernels::kTruncated} == v1::STANDING_TRUNCATED);
static_assert(static_cast<int>(kernels::Element::kBool) == v1::DATA_TYPE_BOOL &&
              static_cast<int>(kernels::Element::kFloat64) == v1::DataType_MAX);

void Inputs::Prepare(const ModelPlan& plan, const Device& device) {
  device.Reuse(first, {tape.steps, tape.sequences()}, at::kByte);
  device.backend().Run({kernels::GatherFirst{.tape = tape, .out = first.mutable_data_ptr<uint8_t>()}});

  constexpr int kPatch = kernels::StackFrames::kPatch;
  frames.resize(plan.images.size());
  for (size_t i = 0; i < frames.size(); ++i) {
    const ModelPlan::Image& image = plan.images[i];
    device.Reuse(frames[i], {tape.size(), image.height / kPatch, image.width / kPatch, image.convolutions[0].inputs},
                 device.compute_type());
    device.backend().Run({kernels::StackFrames{.tape = tape,
                                               .frames = static_cast<const uint8_t*>(observations[image.key]),
                                               .height = image.height,
                                               .width = image.width,
                                               .channels = image.channels,
                                               .stack = plan.config.stacked_frames(),
                                               .out = AsMatrix(frames[i])}});
  }
}

Inputs Inputs::Steps(int from, int count) const {
  Inputs part{.tape = tape.Steps(from, count), .observations = observations, .first = first.narrow(0, from, count)};
  for (const at::Tensor& image : frames) {
    part.frames.push_back(image.narrow(0, int64_t{from} * tape.sequences(), part.tape.size()));
  }
  return part;
}

}  // namespace reprise
