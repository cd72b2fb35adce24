// Every encoder, with its normalisation, against the same network in LibTorch's autograd and float64.
#include "common/model/encoders.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Parallel.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/gru.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/lstm.h>
#include <ATen/ops/one_hot.h>
#include <ATen/ops/pad.h>
#include <ATen/ops/randint.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>

#include <cmath>
#include <map>
#include <random>

#include "common/kernels/cuda_loader.h"
#include "common/model/moments.h"
#include "tests/model/keys.h"

namespace reprise {
namespace {

constexpr int kItems = 3;
constexpr int kWindow = 4;

std::vector<Device> AllDevices() {
  std::vector<Device> devices;
  for (const v1::Device where : {kernels::HasNvidiaGpu() ? v1::DEVICE_CUDA : v1::DEVICE_CPU, v1::DEVICE_CPU}) {
    if (!devices.empty() && !devices.back().is_cuda()) break;
    devices.push_back(Device::Open(where, v1::PRECISION_FP32, "device").value());
    if (devices.back().backend().HasBfloat16()) {
      devices.push_back(Device::Open(where, v1::PRECISION_BF16, "device").value());
    }
  }
  return devices;
}

// Rows of one tape column. Quantities are far from zero, and each has a size of its own.
at::Tensor RandomColumn(const Source& source, int64_t slots) {
  const std::map<v1::DataType, at::ScalarType> types = {
      {kInt64, at::kLong}, {kFloat32, at::kFloat}, {kFloat64, at::kDouble}};
  const v1::DataType type = source.spec.tensor().data_type();
  const std::vector<int64_t> shape = {slots, source.stride};
  if (const auto& counts = source.spec.categories(); !counts.empty()) {
    // -1 is the previous action on an episode's first row.
    const at::Tensor limits = at::tensor(at::ArrayRef(counts.data(), counts.size())).repeat({source.repeats});
    return at::randint(1 << 20, shape, at::kInt).remainder(limits.add(1)).sub(1);
  }
  if (type == kBool || type == kUint8) return at::randint(type == kBool ? 2 : 256, shape, at::kByte);
  if (type == kInt8) return at::randint(-3, 4, shape, at::kChar);
  const at::Tensor sizes = at::randint(5, 20, {source.stride / source.repeats}).repeat({source.repeats});
  return at::randn(shape, at::kDouble).mul(sizes).add(type == kFloat32 ? 100 : 1e10).to(types.at(type));
}

class Reference {
 public:
  Reference(const std::vector<float>& values, const std::map<int, at::Tensor>& columns)
      : values_(at::tensor(values).to(at::kDouble).requires_grad_()), columns_(columns) {}

  const at::Tensor& values() const { return values_; }

  at::Tensor Encode(const EncoderPlan& plan, v1::Route route, const at::Tensor& slots) const {
    std::vector<at::Tensor> outputs;
    for (const EncoderPart& part : plan.parts) {
      if (part.route == route) outputs.push_back(Encode(part, slots));
    }
    return at::cat(outputs, 1);
  }

 private:
  at::Tensor Weight(const LayerPlan& layer) const {
    return values_.narrow(0, layer.weight, layer.outputs * layer.size * layer.size * layer.inputs)
        .view({layer.outputs, -1});
  }
  at::Tensor Bias(const LayerPlan& layer) const { return values_.narrow(0, layer.bias, layer.outputs); }

  // [slots, cells, features]. The statistics are those of the whole column.
  at::Tensor Features(const Reading& reading, const at::Tensor& slots) const {
    const Axes& axes = reading.axes;
    const auto by_cell = [&](const at::Tensor& x) {
      return x.reshape({-1, axes.planes, axes.cells(), axes.channels}).transpose(1, 2).flatten(2);
    };
    at::Tensor x = by_cell(columns_.at(reading.source.column).to(at::kDouble));
    if (reading.normalized)
      x = x.sub(x.mean({0, 1})).div(x.std({0, 1}, /*unbiased=*/false).clamp_min(1e-6)).clamp(-10, 10);
    if (const auto& counts = reading.source.spec.categories(); !counts.empty()) {
      const at::Tensor cell = by_cell(at::tensor(at::ArrayRef(counts.data(), counts.size())))[0][0];
      std::vector<at::Tensor> hot;
      for (int64_t i = 0; i < x.size(2); ++i) {
        hot.push_back(at::one_hot(x.select(2, i).to(at::kLong).add(1), cell[i].item<int64_t>() + 1).slice(2, 1));
      }
      x = at::cat(hot, 2).to(at::kDouble);
    }
    return x.reshape({columns_.at(reading.source.column).size(0), -1, x.size(2)}).index_select(0, slots);
  }

  at::Tensor Lookback(const CorePlan& core, const at::Tensor& features) const {
    const at::Tensor x = at::pad(features, {0, core.input.inputs - features.size(2)});
    const at::Tensor zero = at::zeros({1, x.size(0), core.width()}, at::kDouble);
    const std::vector weights = {Weight(core.input), Weight(core.recurrent), Bias(core.input), Bias(core.recurrent)};
    return core.cell == kernels::Cell::kLstm
               ? std::get<1>(at::lstm(x, {zero, zero}, weights, true, 1, 0, true, false, /*batch_first=*/true))[0]
               : std::get<1>(at::gru(x, zero, weights, true, 1, 0, true, false, /*batch_first=*/true))[0];
  }

  at::Tensor Convolve(const EncoderPart& part, const at::Tensor& features) const {
    const Axes& axes = part.readings[0].axes;
    at::Tensor x = features.view({features.size(0), axes.height, axes.width, -1}).permute({0, 3, 1, 2});
    const bool are_pixels = part.kind == EncoderKind::kPixels;
    x = are_pixels ? x.div(255)
                   : at::pad(x, {0, part.picture.width - axes.width, 0, part.picture.height - axes.height});
    for (const LayerPlan& layer : part.convolutions) {
      if (are_pixels && &layer == part.convolutions.data()) {
        // As Mnih et al. have it: a size of 8 and a stride of 4.
        const at::Tensor weight = Weight(layer).view({-1, 2, 2, axes.planes, 4, 4, axes.channels});
        x = at::conv2d(x, weight.permute({0, 3, 6, 1, 4, 2, 5}).reshape({-1, axes.depth(), 8, 8}), Bias(layer), 4)
                .relu();
      } else {
        const at::Tensor weight = Weight(layer).view({-1, layer.size, layer.size, layer.inputs});
        x = at::conv2d(x, weight.permute({0, 3, 1, 2}), Bias(layer), layer.stride).relu();
      }
    }
    return x.permute({0, 2, 3, 1}).flatten(1);
  }

  at::Tensor Encode(const EncoderPart& part, const at::Tensor& slots) const {
    std::vector<at::Tensor> flat;
    for (const Reading& reading : part.readings) flat.push_back(Features(reading, slots).flatten(1));
    at::Tensor x = at::cat(flat, 1);
    if (part.kind == EncoderKind::kEmbedding) {
      return x.matmul(values_.narrow(0, part.table, x.size(1) * part.width).view({-1, part.width}));
    }
    if (part.kind == EncoderKind::kLookback) return Lookback(part.lookback, Features(part.readings[0], slots));
    x = part.convolutions.empty() ? at::pad(x, {0, part.dense[0].inputs - x.size(1)}) : Convolve(part, x);
    for (const LayerPlan& layer : part.dense) x = at::linear(x, Weight(layer), Bias(layer)).relu();
    return x;
  }

  at::Tensor values_;
  const std::map<int, at::Tensor>& columns_;
};

double Error(const at::Tensor& actual, const at::Tensor& expected) {
  return actual.cpu().to(at::kDouble).sub(expected).norm().item<double>() / (expected.norm().item<double>() + 1e-3);
}

// A model, a random tape for the last of its encoder plans, and the statistics of that tape.
class Trial {
 public:
  Trial(const v1::EnvironmentSpec& spec, const std::string& model, v1::Algorithm algorithm = v1::ALGORITHM_R2D2)
      : plan_(PlanOf(spec, model, algorithm).value()),
        encoders_(*plan_.Encoders().back()),
        agents_(plan_.central ? 1 : spec.agent_count()),
        values_(plan_.layout.InitialValues(1)) {
    at::set_num_threads(1);
    at::Generator(at::detail::getDefaultCPUGenerator()).set_current_seed(1);
    std::vector<std::vector<std::byte>> observations;
    for (int key = 0; key <= spec.observations_size(); ++key) {
      const auto& tensor = key < spec.observations_size() ? spec.observations(key).tensor() : spec.state().tensor();
      observations.emplace_back(TensorBytes(tensor) * kItems * kWindow * spec.agent_count());
    }
    for (const EncoderPart& part : encoders_.parts) {
      for (const Reading& reading : part.readings) {
        const Source& source = reading.source;
        const at::Tensor& column = columns_[source.column] = RandomColumn(source, int64_t{kItems} * kWindow * agents_);
        const auto* bytes = static_cast<const std::byte*>(column.const_data_ptr());
        if (source.key != Source::kNotAKey) observations[source.key].assign(bytes, bytes + column.nbytes());
      }
    }
    MomentMeter meter(plan_);
    meter.Add(observations, std::vector<uint8_t>(size_t{kItems} * kWindow * spec.agent_count(), 1), {});
    for (const Statistics& part : FeatureStatistics(plan_, meter.Take())) {
      std::ranges::copy(part.values, values_.begin() + part.offset);
    }
  }

  void CheckEverywhere() const {
    for (const Device& device : devices_) {
      for (const v1::Route route : {v1::ROUTE_CORE, v1::ROUTE_AROUND}) Check(device, route);
    }
  }

 private:
  // One encoder gets chosen sequences, then whole windows, and then a single step.
  void Check(const Device& device, v1::Route route) const {
    SCOPED_TRACE(testing::Message() << device.torch() << " " << device.compute_type() << " " << v1::Route_Name(route));
    Parameters parameters(device, device.Empty({plan_.size()}, at::kFloat));
    parameters.Load(values_);
    parameters.gradients = device.Empty({plan_.size()}, at::kFloat);
    const std::unique_ptr<Encoder> encoder = MakeEncoder(encoders_, route, parameters);
    ASSERT_EQ(encoder == nullptr, encoders_.Width(route) == 0);
    if (encoder == nullptr) return;

    Inputs inputs{.columns = std::vector<const void*>(plan_.tape.columns.size())};
    std::vector<at::Tensor> on_device;
    for (const auto& [index, column] : columns_) {
      inputs.columns[index] = on_device.emplace_back(column.to(device.torch())).const_data_ptr();
    }
    const kernels::TapeView whole{.items = kItems, .window = kWindow, .agents = agents_, .steps = kWindow};
    const std::vector<int32_t> starts = {2 * kWindow * agents_, agents_ - 1, (kWindow + 1) * agents_, 0, 0};
    const at::Tensor device_starts = device.Integers(starts);
    kernels::TapeView chosen = whole.Steps(1, 2);
    chosen.starts = starts.data();
    chosen.start_count = static_cast<int>(starts.size());
    for (const kernels::TapeView& tape : {chosen, whole, whole.Steps(3, 1)}) {
      std::vector<int64_t> slots(tape.size());
      for (int row = 0; row < tape.size(); ++row) slots[row] = tape.At(row);
      inputs.tape = tape;
      if (tape.starts != nullptr) inputs.tape.starts = device_starts.const_data_ptr<int32_t>();
      inputs.Prepare(encoders_, device);
      const Reference reference(values_, columns_);
      Compare(*encoder, inputs, parameters, reference, reference.Encode(encoders_, route, at::tensor(slots)));
    }
  }

  void Compare(Encoder& encoder, const Inputs& inputs, const Parameters& parameters, const Reference& reference,
               const at::Tensor& expected) const {
    const Device& device = parameters.device;
    // In bf16, a few ReLUs near zero fall on the other side.
    const bool is_exact = device.compute_type() == at::kFloat;
    EXPECT_LT(Error(encoder.Forward(inputs, /*keep=*/false), expected), is_exact ? 2e-5 : 0.02);
    EXPECT_LT(Error(encoder.Forward(inputs, /*keep=*/true), expected), is_exact ? 2e-5 : 0.02);

    const at::Tensor dy = at::randn(expected.sizes()).to(device.compute_type());
    expected.backward(dy.to(at::kDouble));
    parameters.gradients.fill_(NAN);
    Stream side(device);
    const at::Tensor device_dy = dy.to(device.torch());
    encoder.Backward(device_dy, side);
    side.Join();
    for (const TensorPlan& tensor : plan_.layout.tensors()) {
      const at::Tensor actual = parameters.gradients.narrow(0, tensor.offset, tensor.size);
      const at::Tensor wanted = reference.values().grad().narrow(0, tensor.offset, tensor.size);
      if (actual.isnan().all().item<bool>() && !wanted.any().item<bool>()) continue;  // It is not this encoder's.
      EXPECT_LT(Error(actual, wanted), is_exact ? 1e-4 : 0.35) << tensor.name;
    }
  }

  // CUDA must be loaded before the first tensor is made.
  const std::vector<Device> devices_ = AllDevices();
  const ModelPlan plan_;
  const EncoderPlan& encoders_;
  const int agents_;
  std::vector<float> values_;
  std::map<int, at::Tensor> columns_;
};

TEST(Encoders, MlpsOnBothRoutes) {
  std::vector keys = {Box("a", kBool, {3}), Categories("b", {2}, {3, 5}), Box("c", kFloat64, {2, 2}),
                      Box("d", kInt64, {})};
  // More than one kernel's worth.
  for (const std::string name : {"e", "f", "g", "h", "i", "j", "k"}) keys.push_back(Box(name, kFloat32, {3}));
  Trial(SpecOf(keys, /*agents=*/2),
        "width: 33 encoder_layers: 3" + Entry("c", "route: ROUTE_AROUND") + Entry("d", "width: 7 route: ROUTE_AROUND"))
      .CheckEverywhere();
}

TEST(Encoders, GridsOfAnyShapeAndType) {
  std::mt19937 random(1);
  const v1::DataType types[] = {kBool, kUint8, kInt8, kInt64, kFloat32, kFloat64};
  for (int i = 0; i < 12; ++i) {
    std::vector<int64_t> shape(2 + i % 3);
    for (int64_t& size : shape) size = 1 + static_cast<int64_t>(random() % (shape.size() == 2 ? 30 : 11));
    const v1::ObservationSpec key = Box("x", types[i / 2], shape);
    const std::string channels = i % 2 == 0 ? "CHANNELS_FIRST" : "CHANNELS_LAST";
    SCOPED_TRACE(Describe(key) + " " + channels);
    Trial(SpecOf({key}), Entry("x", "kind: ENCODER_KIND_CNN route: ROUTE_AROUND channels: " + channels))
        .CheckEverywhere();
  }
  Trial(SpecOf({Categories("x", {10, 12, 2}, {4, 3})}), Entry("x", "kind: ENCODER_KIND_CNN")).CheckEverywhere();
}

TEST(Encoders, PixelsWithChannelsFirstOrLastOnBothRoutes) {
  Trial(SpecOf({Box("a", kUint8, {3, 37, 42}), Box("b", kUint8, {36, 39, 5}), Box("c", kUint8, {2, 38, 36, 3})}),
        Entry("a", "route: ROUTE_AROUND"))
      .CheckEverywhere();
}

TEST(Encoders, Embeddings) {
  Trial(SpecOf({Categories("a", {}, {1000}), Categories("b", {5}, {2, 3})}, /*agents=*/3),
        Entry("b", "kind: ENCODER_KIND_EMBEDDING width: 19 route: ROUTE_AROUND"))
      .CheckEverywhere();
}

TEST(Encoders, LookbackWindows) {
  const std::string lookback = "kind: ENCODER_KIND_LOOKBACK ";
  Trial(SpecOf({Box("a", kFloat32, {5, 3}), Box("b", kFloat64, {7}), Categories("c", {4, 2}, {3, 6}),
                Box("d", kInt8, {1, 2, 5})}),
        Entry("a", lookback + "route: ROUTE_AROUND") + Entry("b", lookback + "cell: CORE_GRU width: 21") +
            Entry("c", lookback) + Entry("d", lookback + "width: 5"))
      .CheckEverywhere();
}

TEST(Encoders, ACentralNetworkReadsAllAgentsOrTheState) {
  v1::EnvironmentSpec spec = SpecOf({Box("a", kFloat32, {5, 5, 2}), Categories("b", {2}, {3, 4})}, /*agents=*/3);
  Trial(spec, "", v1::ALGORITHM_QMIX).CheckEverywhere();
  *spec.mutable_state() = Box("state", kFloat32, {2, 6, 7});
  Trial(spec, "", v1::ALGORITHM_QMIX).CheckEverywhere();
}

TEST(Encoders, AChannelThatVariesForTheFirstTimeIsClippedAtTenDeviations) {
  const Device device = AllDevices().back();
  const ModelPlan plan = PlanOf(SpecOf({Box("x", kFloat32, {9, 11, 11})}), "core: CORE_NONE").value();
  const EncoderPlan& encoders = plan.networks[0].encoders;
  std::vector<std::vector<std::byte>> empty = {std::vector<std::byte>(TensorBytes(plan.spec.observations(0).tensor()))};
  MomentMeter meter(plan);
  meter.Add(empty, {1}, {});
  Parameters parameters(device, device.Empty({plan.size()}, at::kFloat));
  parameters.Load(plan.layout.InitialValues(1));
  for (const Statistics& part : FeatureStatistics(plan, meter.Take())) parameters.Load(part.values, part.offset);

  const std::unique_ptr<Encoder> encoder = MakeEncoder(encoders, v1::ROUTE_CORE, parameters);
  const auto encode = [&](float value) {
    const at::Tensor grid = at::zeros({9, 11, 11});
    grid[4].fill_(value);
    Inputs inputs{.tape = {.items = 1, .window = 1, .steps = 1},
                  .columns = std::vector<const void*>(kObservationColumn + 1, grid.const_data_ptr())};
    return encoder->Forward(inputs, /*keep=*/false).to(at::kFloat, /*non_blocking=*/false, /*copy=*/true);
  };
  EXPECT_TRUE(encode(1e10).equal(encode(1)));
  EXPECT_FALSE(encode(1).equal(encode(0)));
  EXPECT_LT(encode(1).max().item<float>(), 10);
}

}  // namespace
}  // namespace reprise
