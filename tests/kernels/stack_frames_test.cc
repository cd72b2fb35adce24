#include <ATen/ops/randint.h>
#include <ATen/ops/zeros.h>

#include <random>

#include "common/kernels/cpu/run_rows.h"
#include "common/kernels/portable/row_kernel.h"
#include "tests/kernels/backend_test.h"

namespace reprise::kernels {
namespace {

using StackFramesTest = BackendTest;

TEST_P(StackFramesTest, GivesEachSlotThePatchesOfItsEpisodesLatestFrames) {
  std::mt19937 random(1);
  const auto between = [&](int low, int high) { return low + static_cast<int>(random() % (high - low + 1)); };
  for (int trial = 0; trial < 12; ++trial) {
    SCOPED_TRACE(trial);
    StackFrames kernel{.planes = between(1, 3),
                       .height = between(4, 14),
                       .width = between(4, 23),
                       .channels = trial % 2 == 0 ? 1 : between(2, 5),
                       .stack = between(1, 4)};
    TapeView& tape = kernel.tape;
    tape = {.items = 2, .window = kernel.stack + 2, .agents = between(1, 2), .begin = kernel.stack - 1, .steps = 3};
    const int slots = tape.items * tape.window * tape.agents;
    const at::Tensor first = at::randint(3, {slots}).eq(0).to(at::kByte);
    const at::Tensor frames =
        at::randint(256, {slots, kernel.planes, kernel.height, kernel.width, kernel.channels}, at::kByte);

    const int down = kernel.height / 4;
    const int across = kernel.width / 4;
    const at::Tensor patches = frames.narrow(2, 0, 4 * down)
                                   .narrow(3, 0, 4 * across)
                                   .reshape({slots, kernel.planes, down, 4, across, 4, kernel.channels})
                                   .permute({0, 2, 4, 1, 3, 5, 6});
    const at::Tensor expected =
        at::zeros({tape.size(), down, across, kernel.stack, kernel.planes, 4, 4, kernel.channels});
    for (int row = 0; row < tape.size(); ++row) {
      for (int age = 0; age < kernel.stack; ++age) {
        const int64_t at = tape.At(row) - int64_t{age} * tape.agents;
        expected[row].select(2, age).copy_(patches[at]).mul_(1.0F / 255);
        if (first[at].item<bool>()) break;
      }
    }

    const at::Tensor device_first = OnDevice(first, at::kByte);
    const at::Tensor device_frames = OnDevice(frames, at::kByte);
    tape.first = device_first.data_ptr<uint8_t>();
    kernel.frames = device_frames.data_ptr<uint8_t>();
    const auto check = [&](const auto& run) {
      const at::Tensor out = Poisoned(expected.flatten(1).sizes(), type());
      kernel.out = AsMatrix(out);
      run({kernel});
      EXPECT_TRUE(out.cpu().equal(expected.flatten(1).to(type())));
    };
    ForEachVariant([&] { check(std::function([&](const RowKernel& one) { backend().Run(one); })); });
    // The order that a GPU uses, for machines without one.
    if (GetParam().device == at::kCPU) check(std::function(cpu::RunRows));
  }
}

INSTANTIATE_TEST_SUITE_P(, StackFramesTest, testing::ValuesIn(AllSettings()), SettingName);

}  // namespace
}  // namespace reprise::kernels
