#include "common/model/features.h"

#include <algorithm>

#include "common/kernels/portable/row_kernel.h"

namespace reprise {
namespace {

kernels::Normalization NormalizationOf(const FeatureRow& row, float clip, const Parameters& parameters) {
  const auto* values = parameters.values.const_data_ptr<float>();
  return {.means = values + row.means,
          .mean_remainders = values + row.mean_remainders,
          .scales = values + row.scales,
          .clip = clip};
}

kernels::Element ElementOf(const Reading& reading) {
  return static_cast<kernels::Element>(reading.source.spec.tensor().data_type());
}

const int32_t* NullIfEmpty(const at::Tensor& integers) {
  return integers.numel() == 0 ? nullptr : integers.const_data_ptr<int32_t>();
}

}  // namespace

FlatFeatures::FlatFeatures(const EncoderPart& part, float clip, const Parameters& parameters)
    : part_(part), device_(parameters.device), normalization_(NormalizationOf(part.features, clip, parameters)) {
  for (const Reading& reading : part.readings) {
    const auto& each = reading.source.spec.categories();
    std::vector<int32_t> all;
    for (int i = 0; i < reading.source.repeats; ++i) all.insert(all.end(), each.begin(), each.end());
    categories_.push_back(device_.Integers(all));
  }
}

const at::Tensor& FlatFeatures::Read(const Inputs& inputs) {
  device_.Reuse(out_, {inputs.tape.size(), part_.features.size}, device_.compute_type());
  kernels::EncodeFeatures encode{.tape = inputs.tape,
                                 .normalization = normalization_,
                                 .used_columns = static_cast<int>(part_.features.used),
                                 .out = AsMatrix(out_)};
  for (size_t i = 0; i < part_.readings.size(); ++i) {
    const Reading& reading = part_.readings[i];
    const int64_t elements = reading.elements();
    encode.sources[encode.source_count++] = {.data = inputs.columns[reading.source.column],
                                             .element = ElementOf(reading),
                                             .elements = static_cast<int>(elements),
                                             .stride = std::max(reading.source.stride, elements),
                                             .column = reading.first_feature,
                                             .categories = NullIfEmpty(categories_[i])};
    if (encode.source_count == encode.sources.size() || i + 1 == part_.readings.size()) {
      device_.backend().Run({encode});
      encode.source_count = 0;
    }
  }
  return out_;
}

GatheredFeatures::GatheredFeatures(const EncoderPart& part, float clip, const Parameters& parameters)
    : part_(part),
      device_(parameters.device),
      normalization_(NormalizationOf(part.features, clip, parameters)),
      elements_(device_.Integers(part.features.elements)),
      categories_(device_.Integers(part.features.categories)) {}

const at::Tensor& GatheredFeatures::Read(const Inputs& inputs) {
  const Reading& reading = part_.readings[0];
  const int slices = part_.kind == EncoderKind::kLookback ? reading.axes.height : 1;
  const int64_t rows = slices * inputs.tape.size();
  if (part_.kind == EncoderKind::kLookback) {
    device_.Reuse(out_, {rows, part_.features.size}, device_.compute_type());
  } else {
    const Axes& picture = part_.picture;
    device_.Reuse(out_, {rows, picture.height, picture.width, picture.channels}, device_.compute_type());
  }
  device_.backend().Run({kernels::GatherFeatures{.tape = inputs.tape,
                                                 .data = inputs.columns[reading.source.column],
                                                 .element = ElementOf(reading),
                                                 .slices = slices,
                                                 .slice_elements = static_cast<int>(reading.elements() / slices),
                                                 .elements = elements_.const_data_ptr<int32_t>(),
                                                 .categories = NullIfEmpty(categories_),
                                                 .normalization = normalization_,
                                                 .out = AsMatrix(out_)}});
  return out_;
}

}  // namespace reprise
