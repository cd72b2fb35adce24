#include <ATen/ops/cat.h>
#include <ATen/ops/gru_cell.h>
#include <ATen/ops/lstm_cell.h>
#include <ATen/ops/rand.h>
#include <ATen/ops/stack.h>

#include <map>

#include "absl/strings/str_format.h"
#include "tests/kernels/backend_test.h"

namespace reprise::kernels {
namespace {

struct Shape {
  int64_t steps, batch, inputs, width;
};

constexpr Shape kShapes[] = {{1, 1, 1, 1},       {9, 3, 5, 1},     {120, 2, 3, 7},    {5, 130, 7, 24},
                             {24, 32, 64, 64},   {7, 17, 33, 100}, {1, 1, 128, 128},  {1, 130, 128, 128},
                             {19, 64, 128, 128}, {40, 1, 24, 128}, {6, 16, 300, 256}, {3, 33, 64, 512},
                             {2, 5, 24, 1024}};
constexpr Cell kCells[] = {Cell::kLstm, Cell::kGru};

struct Core {
  Cell cell;
  TestLayer input, recurrent;
};

// On the host.
struct Inputs {
  at::Tensor x;      // [T, B, inputs]
  at::Tensor first;  // [T, B]
  at::Tensor state;  // [B, StateWidth]
  at::Tensor dy;     // [T, B, H]
};

using Results = std::map<std::string, at::Tensor>;

enum class Mode : uint8_t { kForward, kForwardInPlace, kForwardAndBackward };

Results Reference(const Core& core, const Inputs& inputs) {
  const TestLayer &input = core.input, &recurrent = core.recurrent;
  for (const at::Tensor& leaf : {input.weight, input.bias, recurrent.weight, recurrent.bias}) {
    leaf.mutable_grad().reset();
  }
  const at::Tensor x = inputs.x.detach().requires_grad_();
  at::Tensor state = inputs.state;
  std::vector<at::Tensor> outputs;
  for (const at::Tensor& step : x.unbind()) {
    state = state.masked_fill(inputs.first[std::ssize(outputs)].unsqueeze(1), 0);
    if (core.cell == Cell::kLstm) {
      const auto [h, c] =
          at::lstm_cell(step, state.chunk(2, 1), input.weight, recurrent.weight, input.bias, recurrent.bias);
      state = at::cat({h, c}, 1);
    } else {
      state = at::gru_cell(step, state, input.weight, recurrent.weight, input.bias, recurrent.bias);
    }
    outputs.push_back(state.slice(1, 0, recurrent.weight.size(1)));
  }
  const at::Tensor y = at::stack(outputs);
  y.backward(inputs.dy);
  return {{"y", y},
          {"final state", state},
          {"dx", x.grad()},
          {"input weight", input.weight.grad()},
          {"input bias", input.bias.grad()},
          {"recurrent weight", recurrent.weight.grad()},
          {"recurrent bias", recurrent.bias.grad()}};
}

class ScanTest : public BackendTest {
 protected:
  Core RandomCore(Cell cell, const Shape& shape) {
    const int64_t outputs = GateCount(cell) * shape.width;
    return {cell, RandomLayer(outputs, shape.inputs), RandomLayer(outputs, shape.width)};
  }

  Inputs RandomInputs(Cell cell, const Shape& shape) const {
    return {.x = Random({shape.steps, shape.batch, shape.inputs}),
            .first = at::rand({shape.steps, shape.batch}).lt(0.15),
            .state = Random({shape.batch, StateWidth(cell, shape.width)}, 0.5),
            .dy = Random({shape.steps, shape.batch, shape.width})};
  }

  Results RunScan(const Core& core, const Inputs& inputs, Mode mode) {
    const at::Tensor x = OnDevice(inputs.x, type());
    const at::Tensor first = OnDevice(inputs.first, at::kByte);
    const at::Tensor state = OnDevice(inputs.state, at::kFloat);
    const int64_t width = core.recurrent.weight.size(1);
    Results results = {{"y", Poisoned({x.size(0), x.size(1), width}, type())},
                       {"final state", mode == Mode::kForwardInPlace ? state : Poisoned(state.sizes(), at::kFloat)}};
    Scan scan{.cell = core.cell,
              .steps = x.size(0),
              .batch = x.size(1),
              .width = width,
              .keep = mode == Mode::kForwardAndBackward,
              .input = &core.input.layer,
              .recurrent = &core.recurrent.layer,
              .x = AsMatrix(x),
              .first = first.data_ptr<uint8_t>(),
              .state = state.data_ptr<float>(),
              .final_state = results["final state"].data_ptr<float>(),
              .y = AsMatrix(results["y"])};
    const at::Tensor workspace = Poisoned({static_cast<int64_t>(backend().ScanWorkspaceBytes(scan))}, at::kByte);
    scan.workspace = static_cast<std::byte*>(workspace.data_ptr());
    backend().ScanForward(scan);
    if (!scan.keep) return results;

    results["dx"] = Poisoned(x.sizes(), type());
    backend().ScanInputGradient(scan, AsMatrix(OnDevice(inputs.dy, type())), AsMatrix(results["dx"]));
    const auto gradient = [&](const std::string& name, const TestLayer& layer) {
      return LayerGradient{(results[name + " weight"] = Poisoned(layer.weight.sizes(), at::kFloat)).data_ptr<float>(),
                           (results[name + " bias"] = Poisoned(layer.bias.sizes(), at::kFloat)).data_ptr<float>()};
    };
    backend().ScanWeightGradients(scan, gradient("input", core.input), gradient("recurrent", core.recurrent));
    return results;
  }

  void ExpectMatches(const Core& core, const Inputs& inputs, const Results& expected) {
    const double tolerance = type() == at::kFloat ? 1e-5 : 1.5e-2;
    for (const Mode mode : {Mode::kForward, Mode::kForwardInPlace, Mode::kForwardAndBackward}) {
      for (const auto& [name, result] : RunScan(core, inputs, mode)) {
        EXPECT_TRUE(IsClose(result, expected.at(name), tolerance)) << name << " in mode " << static_cast<int>(mode);
      }
    }
  }
};

std::string Describe(Cell cell, const Shape& shape) {
  return absl::StrFormat("%s, %d steps of %d, %d to %d", cell == Cell::kLstm ? "LSTM" : "GRU", shape.steps, shape.batch,
                         shape.inputs, shape.width);
}

TEST_P(ScanTest, MatchesLibTorch) {
  // The number of shapes is odd, so each is unaligned for one of the cells.
  static_assert(std::size(kShapes) % 2 == 1);
  bool unaligned = false;
  for (const Cell cell : kCells) {
    for (const Shape& shape : kShapes) {
      unaligned = !unaligned;
      SCOPED_TRACE(Describe(cell, shape) + (unaligned ? ", unaligned" : ""));
      SetUnaligned(unaligned);
      const Core core = RandomCore(cell, shape);
      const Inputs inputs = RandomInputs(cell, shape);
      const Results expected = Reference(core, inputs);
      ForEachVariant([&] { ExpectMatches(core, inputs, expected); });
    }
  }
}

TEST_P(ScanTest, OneCoreServesAnyBatchAndFollowsItsVersions) {
  for (const Cell cell : kCells) {
    Core core = RandomCore(cell, {1, 1, 128, 128});
    for (TestLayer* changed : {&core.input, &core.recurrent, &core.input}) {
      ChangeWeights(*changed);
      for (const Shape& shape : {Shape{1, 1, 128, 128}, Shape{3, 130, 128, 128}}) {
        SCOPED_TRACE(Describe(cell, shape));
        const Inputs inputs = RandomInputs(cell, shape);
        ExpectMatches(core, inputs, Reference(core, inputs));
      }
    }
  }
}

TEST_P(ScanTest, SaturatedGatesStayFinite) {
  constexpr Shape kShape{6, 5, 8, 24};
  for (const Cell cell : kCells) {
    const Core core = RandomCore(cell, kShape);
    Inputs inputs = RandomInputs(cell, kShape);
    inputs.x.mul_(1 << 30);
    const Results expected = Reference(core, inputs);
    ForEachVariant([&] {
      const Results results = RunScan(core, inputs, Mode::kForwardAndBackward);
      EXPECT_TRUE(IsClose(results.at("y"), expected.at("y"), 1e-2));
      for (const auto& [name, result] : results) EXPECT_TRUE(result.cpu().isfinite().all().item<bool>()) << name;
    });
  }
}

TEST_P(ScanTest, NothingBeforeAResetReachesWhatFollows) {
  constexpr int64_t kReset = 4;
  for (const Cell cell : kCells) {
    for (const Shape& shape : {Shape{9, 5, 3, 7}, Shape{9, 40, 64, 128}}) {
      SCOPED_TRACE(Describe(cell, shape));
      const Core core = RandomCore(cell, shape);
      Inputs inputs = RandomInputs(cell, shape), changed = RandomInputs(cell, shape);
      inputs.first[kReset].fill_(true);
      // With no loss before the reset, the weights' gradients must not change either.
      inputs.dy.slice(0, 0, kReset).zero_();
      changed.dy = inputs.dy;
      changed.x.slice(0, kReset).copy_(inputs.x.slice(0, kReset));
      changed.first.slice(0, kReset).copy_(inputs.first.slice(0, kReset));
      ForEachVariant([&] {
        const Results expected = RunScan(core, inputs, Mode::kForwardAndBackward);
        for (const auto& [name, result] : RunScan(core, changed, Mode::kForwardAndBackward)) {
          const int64_t begin = name == "y" ? kReset : 0;
          EXPECT_TRUE(result.slice(0, begin).cpu().equal(expected.at(name).slice(0, begin).cpu())) << name;
        }
        EXPECT_EQ(expected.at("dx").slice(0, 0, kReset).cpu().count_nonzero().item<int64_t>(), 0);
      });
    }
  }
}

TEST_P(ScanTest, StepByStepEqualsOnePass) {
  const double tolerance = type() == at::kFloat ? 1e-5 : 3e-2;
  for (const Cell cell : kCells) {
    for (const Shape& shape : {Shape{30, 3, 5, 7}, Shape{12, 16, 128, 128}}) {
      SCOPED_TRACE(Describe(cell, shape));
      const Core core = RandomCore(cell, shape);
      const Inputs inputs = RandomInputs(cell, shape);
      ForEachVariant([&] {
        const at::Tensor whole = RunScan(core, inputs, Mode::kForwardAndBackward).at("y").cpu().to(at::kFloat);
        at::Tensor state = inputs.state;
        for (int64_t t = 0; t < shape.steps; ++t) {
          const Inputs step{.x = inputs.x.slice(0, t, t + 1), .first = inputs.first.slice(0, t, t + 1), .state = state};
          const Results results = RunScan(core, step, Mode::kForwardInPlace);
          state = results.at("final state");
          EXPECT_LE(whole[t].sub(results.at("y")[0].cpu()).abs().max().item<double>(), tolerance) << "step " << t;
        }
      });
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, ScanTest, testing::ValuesIn(AllSettings()), SettingName);

}  // namespace
}  // namespace reprise::kernels
