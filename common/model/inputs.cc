#include "common/model/inputs.h"

#include "common/kernels/portable/row_kernel.h"

namespace reprise {

static_assert(int{kernels::kRunning} == v1::STANDING_RUNNING && int{kernels::kTerminated} == v1::STANDING_TERMINATED &&
              int{kernels::kTruncated} == v1::STANDING_TRUNCATED);
static_assert(static_cast<int>(kernels::Element::kBool) == v1::DATA_TYPE_BOOL &&
              static_cast<int>(kernels::Element::kFloat64) == v1::DataType_MAX);

void Inputs::Prepare(const EncoderPlan& plan, const Device& device) {
  if (tape.first != nullptr) {
    device.Reuse(first, {tape.steps, tape.sequences()}, at::kByte);
    device.backend().Run({kernels::GatherFirst{.tape = tape, .out = first.mutable_data_ptr<uint8_t>()}});
  }
  size_t count = 0;
  for (const EncoderPart& part : plan.parts) {
    if (part.kind != EncoderKind::kPixels) continue;
    if (frames.size() == count) frames.emplace_back();
    const at::Tensor& out =
        device.Reuse(frames[count++], {tape.size(), part.picture.height, part.picture.width, part.picture.channels},
                     device.compute_type());
    const Reading& reading = part.readings[0];
    device.backend().Run({kernels::StackFrames{.tape = tape,
                                               .frames = static_cast<const uint8_t*>(columns[reading.source.column]),
                                               .planes = reading.axes.planes,
                                               .height = reading.axes.height,
                                               .width = reading.axes.width,
                                               .channels = reading.axes.channels,
                                               .stack = plan.stacked_frames,
                                               .out = AsMatrix(out)}});
  }
  frames.resize(count);
}

Inputs Inputs::Steps(int from, int count) const {
  Inputs part{.tape = tape.Steps(from, count), .columns = columns};
  if (first.defined()) part.first = first.narrow(0, from, count);
  for (const at::Tensor& image : frames) {
    part.frames.push_back(image.narrow(0, int64_t{from} * tape.sequences(), part.tape.size()));
  }
  return part;
}

}  // namespace reprise
